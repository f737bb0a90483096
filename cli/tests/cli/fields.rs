//! `ibraw fields`.

use crate::harness::{Folder, assert_has, repository};

#[test]
fn it_lists_kinds_headers_and_fields() {
    let folder = Folder::new();
    assert_has(
        &folder.ok("fields"),
        &["rc-write-only", "xrc-flush", "cm-req", "Base Transport Header", "orig_len"],
    );
    assert_has(&folder.ok("fields AETH"), &["aeth.msn", "nak-psn-sequence=0x60"]);
    assert_has(
        &folder.ok("fields rc-write-imm"),
        &["rc-write-imm: bth reth imm\n", "reth.rkey", "imm.data"],
    );
    assert_has(&folder.ok("fields cm-req"), &["mad.tid", "cm_req.starting_psn"]);
    assert_eq!(folder.ok("fields bth").matches("bth.ar ").count(), 1);
    assert_has(&folder.ok("fields port_info_record"), &["port_info.link_speed_ext_active2"]);
    assert_has(
        &folder.ok("send smp port_info.reserved3=0x20"),
        &["link_speed_ext_active2", "(xdr)"],
    );
    assert_has(&folder.refused("fields bht"), &["did you mean `bth`?"]);
}

#[test]
fn the_reference_page_is_current() {
    let page = std::fs::read_to_string(repository("docs/fields.md")).unwrap();
    assert!(
        page == Folder::new().ok("fields --markdown"),
        "run: cargo run -- fields --markdown > docs/fields.md"
    );
}
