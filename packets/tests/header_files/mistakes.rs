//! Header files that are wrong, and ones that only look different.

use ibraw_packets::Kind;
use ibraw_packets::layout::Layout;

use crate::{VENDOR, declare};

#[test]
fn a_mistake_is_pointed_at_and_declares_nothing() {
    declare(VENDOR).unwrap();
    let long_name = "n".repeat(65);
    for (mistake, at, words) in [
        ("headr x", "headr", "did you mean `header`"),
        ("header", "header", "lacks its name"),
        ("header x y", "y", "does not belong"),
        ("header x", "x", "no fields"),
        ("header x:\n a 8", "x:", "not a name"),
        (&format!("header {long_name}"), &long_name, "limit of 64"),
        ("header x\n a 12", "x", "add `reserved 4`"),
        ("header x\n a", "a", "lacks its width"),
        ("header x\n a 0", "0", "at least one bit"),
        ("header x\n a 1K", "1K", "number of bits"),
        ("header x\n a 8 hx", "hx", "did you mean `hex`"),
        ("header x\n a 8 hex the tag", "the", "start a comment with #"),
        ("header x\n a 12 hex le", "le", "whole bytes"),
        ("header x\n a 8 mac", "mac", "48 bits"),
        ("header x\n a 4\n b 8 text", "text", "whole bytes"),
        ("header x\n a 4\n b 128", "128", "within 16 bytes"),
        ("header x\n a 8 default=256", "256", "8 bits"),
        ("header x\n a 8 on=1 ON=2", "ON", "twice"),
        ("header x\n a_b 8\n AB 8", "AB", "twice"),
        ("header x\n a 2048\n b 8", "b", "limit of 256 bytes"),
        ("header x\n a 99999999999999999999999", "99999999999999999999999", "limit of 256 bytes"),
        ("header bth\n a 8", "bth", "built-in header"),
        ("header rc_ack\n a 8", "rc_ack", "built-in kind"),
        ("header time\n a 8", "time", "a word of the frame language"),
        ("header sack\n a 8", "sack", "declared earlier"),
        ("header GOOD\n a 8", "GOOD", "twice"),
        ("kind k opcode=0xe1\n a 8", "a", "belongs to no header"),
        ("kind k", "k", "lacks its opcode"),
        ("kind opcode=0xe1", "kind", "lacks its name"),
        ("kind k opcode = 0xe1", "opcode", "opcode=0xdc"),
        ("kind k opcode=256", "256", "8 bits"),
        ("kind k opcode=4", "4", "it is rc-send-only"),
        ("kind k opcode=0xe0", "0xe0", "already `fine`"),
        ("kind k opcode=0xdc", "0xdc", "as my-sack with headers=sack,aeth"),
        ("kind rc-ack opcode=0xe1", "rc-ack", "already a kind"),
        ("kind k opcode=0xe1 headers=sak", "sak", "did you mean `sack`"),
        ("kind k opcode=0xe1 headers=udp", "udp", "follow a BTH"),
        ("kind k opcode=0xe1 headers=aeth,AETH", "AETH", "twice"),
        ("kind k opcode=0xe1 headers=reth,aeth,imm,ieth,deth", "deth", "limit of 4"),
        ("header x\n a 8\nkind k opcode=0xe1 headers=x", "k", "add `reserved 24`"),
        ("payload reth", "reth", "a header of your own"),
        ("payload good bth.psn == 1", "bth.psn", "payload NAME if FILTER"),
        ("payload good if # later", "if", "filter is missing"),
        ("payload good if good.b == 1", "good.b", "did you mean `good.a`"),
        ("payload good if frame > 1", "frame > 1", "cannot decide"),
        ("payload good if rel_psn == 1", "rel_psn", "earlier frames"),
        ("header x\n a 2048\npayload good,x", "payload", "limit of 256 bytes"),
    ] {
        let text = format!("header good\n a 32\nkind fine opcode=0xe0 headers=good\n{mistake}");
        let error = declare(&text).expect_err(mistake);
        assert_eq!(&text[error.span()], at, "{error}");
        assert!(error.to_string().contains(words), "{mistake}: {error}");
        assert_eq!((Layout::named("good").count(), Kind::named("fine")), (0, None), "{mistake}");
    }
}

/// Only the same declarations can be made again, so success shows that each was read alike.
#[test]
fn a_file_that_is_typed_another_way_declares_the_same() {
    declare(VENDOR).unwrap();
    let unindented: Vec<_> = VENDOR.lines().map(str::trim).collect();
    for text in [
        VENDOR.replace('\n', "\r\n"),
        VENDOR.replace('\n', "\r"),
        VENDOR.replace(' ', "\t"),
        VENDOR.replace(' ', "\u{a0}"),
        VENDOR.replace("sack,aeth", "sack, aeth"),
        VENDOR.replace("base_psn", "Base-PSN"),
        VENDOR.to_uppercase(),
        format!("\u{feff}{VENDOR}"),
        unindented.join("\n\n"),
    ] {
        declare(&text).unwrap_or_else(|error| panic!("{text}: {error}"));
    }
}

#[test]
fn a_comment_describes_its_line_in_plain_text() {
    declare("header noted # One\x1b[31m  two\n a 8 # Three").unwrap();
    let layout = Layout::named("noted").next().unwrap();
    assert_eq!((layout.doc, layout.fields[0].doc), ("One[31m two", "Three"));
}
