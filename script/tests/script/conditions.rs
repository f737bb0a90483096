//! `assert` and `if`.

use ibraw_script::{ErrorKind, Script};

use crate::language::{blamed, fields, run};

const RECEIVED: &str = "rc-write-imm ip.src=192.0.2.9 bth.psn=0 reth.va=0x18 payload=text:abcd";

#[test]
fn each_condition_holds_and_its_negation_does_not() {
    for condition in [
        "1 + 1 == 2 && 3 != 4 && 1 < 2 && 2 <= 2 && 2 > 1 && 2 >= 2",
        "0 || 1<<2 == 4",
        "1 || unset",
        "$n == 16 && n == 0x10",
        "reth.va & 7 == 0",
        "$bth.psn == $psn+1 && bth.psn == psn+1",
        "kind == rc-write && kind != rc-send && kind == rc-write-only-imm",
        "bth.opcode == rc-write-only-imm",
        "ip.src == 192.0.2.9 && ip.src != 192.0.2.8 && ip.src == $address",
        "ip.src == \"::ffff:c000:209\"",
        "eth.dst != 02:00:00:00:00:77",
        "payload == text:abcd && $payload[1..3] == hex:6263 && payload_len == 4",
        "payload == \"abcd\" && payload == $data && mode == \"Fast\"",
        "1.5ms == 1500us && $time >= $arrival",
    ] {
        let start = "let n=0x10 psn=0xffffff address=192.0.2.9 data=text:abcd mode=fast\nexpect";
        run(&format!("{start}\nassert {condition}"), RECEIVED).unwrap();
        let error = run(&format!("{start}\nassert !({condition})"), RECEIVED).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Failed, "{error}");
    }
}

#[test]
fn a_failed_assertion_shows_its_values() {
    let error = run("expect\nassert $reth.va + 1 < 8 || payload == text:x # why", RECEIVED);
    let error = error.unwrap_err();
    assert_eq!(blamed(&error), "$reth.va + 1 < 8 || payload == text:x");
    assert_eq!(error.details(), "  $reth.va + 1 is 25\n  payload is text:abcd\n");
}

#[test]
fn the_first_branch_that_holds_is_the_only_one_to_run() {
    let script = "let peer=192.0.2.2
        repeat 4 as n
            if n == 0
                send rc-ack bth.psn=10
            else if n < 3
                if n == 2
                    send rc-ack bth.psn=12
                end
            else if n < 2
                assert 0
            else
                send rc-ack bth.psn=13
            end
        end";
    assert_eq!(fields(&run(script, "").unwrap(), "bth.psn"), ["10|", "12|", "13|"]);
}

#[test]
fn a_variable_hides_a_built_in_value() {
    run("let time=5 kind=7\noption within=9\nassert time + kind + within == 21", "").unwrap();
}

#[test]
fn mistakes_are_found_before_anything_runs() {
    for (script, place, cause) in [
        ("assert", "assert", "the condition is missing"),
        ("assert n = 1", "=", "should end here"),
        ("assert n and m", "a", "join with &&"),
        ("assert aeth.syndrome == nak-psn", "nak-psn", "did you mean `nak-psn-sequence`?"),
        ("assert payload == text:$a", "text:$a", "cannot hold a `$`"),
        ("assert a == \"b", "\"", "not closed"),
        ("if 1\nelse", "1", "this `if` has no `end`"),
        ("else", "else", "has no `if`"),
        ("repeat 1\nelse\nend", "else", "has no `if`"),
        ("if 1\nelse\nelse\nend", "else", "has no `if`"),
        ("if 1\nelse print a\nend", "print", "`else` alone"),
        ("if 1\nelse if\nend", "if", "`else` alone"),
        ("if 1\nelse if bth.pns\nend", "bth.pns", "did you mean `bth.psn`?"),
        (&"if 1\n".repeat(17), "1", "limit of 16 nested"),
        (&format!("assert {}1", "!".repeat(99_999)), "!", "limit of 64 operators"),
    ] {
        let error = Script::parse(script).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid, "{error}");
        assert!(blamed(&error).ends_with(place) && error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_condition_that_cannot_be_worked_out_is_a_mistake_and_no_failure() {
    for script in ["assert limit > 1", "if 0\nelse if bth.psn\nend", "assert text:a < 1"] {
        assert_eq!(run(script, "").unwrap_err().kind(), ErrorKind::Invalid, "{script}");
    }
    assert_eq!(run("assert limit > 1", "").unwrap_err().missing_variable(), Some("limit"));
}
