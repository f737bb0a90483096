//! SRP's layouts and constants, compared with Linux's `include/scsi/srp.h` by a C compiler.

use std::fmt::Write;

use ibraw_packets::layout::{Layout, Shape};
use ibraw_tests::{Run, command, compile_c};

/// Our header, Linux's structure, and our fields that have another name there or are part of one.
const STRUCTURES: [(&str, &str, &str); 12] = [
    ("srp_login_req", "srp_login_req", ""),
    ("srp_login_rdma", "srp_login_req_rdma", ""),
    ("srp_login_rsp", "srp_login_rsp", ""),
    ("srp_login_rej", "srp_login_rej", ""),
    ("srp_cmd", "srp_cmd", "data_out_fmt=buf_fmt data_in_fmt=buf_fmt"),
    ("srp_direct", "srp_direct_buf", "rkey=key"),
    ("srp_indirect", "srp_indirect_buf", "table=table_desc total_len=len"),
    ("srp_immediate", "srp_imm_buf", ""),
    (
        "srp_rsp",
        "srp_rsp",
        "data_in_under=flags data_in_over=flags data_out_under=flags data_out_over=flags \
         sense_valid=flags response_valid=flags",
    ),
    ("srp_tsk_mgmt", "srp_tsk_mgmt", ""),
    ("srp_control", "srp_t_logout", "value=reason"),
    ("srp_control", "srp_cred_req", "value=req_lim_delta"),
];

/// A field with named values, the prefix of Linux's names, and the names that differ further.
const VALUES: [(&str, &str, &str); 4] = [
    ("srp_cmd.opcode", "SRP_", ""),
    ("srp_tsk_mgmt.tsk_mgmt_func", "SRP_TSK_", ""),
    (
        "srp_cmd.data_in_fmt",
        "SRP_",
        "none=no_data_desc direct=data_desc_direct indirect=data_desc_indirect immediate=data_desc_imm",
    ),
    (
        "srp_login_rej.reason",
        "SRP_LOGIN_REJ_",
        "unable-to-establish-channel=unable_establish_channel iu-length-too-large=req_it_iu_length_too_large \
         unable-to-associate-channel=unable_associate_channel unsupported-descriptor-format=unsupported_descriptor_fmt",
    ),
];

const FLAGS: &str = "data_in_under=DIUNDER data_in_over=DIOVER data_out_under=DOUNDER data_out_over=DOOVER \
                     sense_valid=SNSVALID response_valid=RSPVALID";

const PRELUDE: &str = "#include <stddef.h>\n#include <stdint.h>
typedef uint8_t u8; typedef uint16_t __be16; typedef uint32_t u32, __be32; typedef uint64_t u64, __be64;
struct scsi_lun { u8 bytes[8]; };
#define __packed __attribute__((packed))
#define __aligned(n) __attribute__((aligned(n)))
";

fn renamed<'a>(pairs: &'a str, name: &'a str) -> &'a str {
    let mut pairs = pairs.split_whitespace().filter_map(|pair| pair.split_once('='));
    pairs.find(|(ours, _)| *ours == name).map_or(name, |(_, theirs)| theirs)
}

#[test]
fn linux_agrees_on_every_offset_size_and_constant() {
    let sources = std::fs::read_dir("/usr/src").unwrap().map(|entry| entry.unwrap().path());
    let header = sources.map(|folder| folder.join("include/scsi/srp.h")).find(|path| path.exists());
    let header =
        std::fs::read_to_string(header.expect("linux-headers-amd64 is not installed")).unwrap();
    // Its own includes need a configured kernel; the prelude has the little that it takes from them.
    let body: Vec<_> = header.lines().filter(|line| !line.starts_with("#include")).collect();
    let mut source = format!("{PRELUDE}{}\n", body.join("\n"));
    let mut claim =
        |condition: String| writeln!(source, "_Static_assert({condition}, \"differs\");").unwrap();

    for (ours, theirs, pairs) in STRUCTURES {
        let layout = Layout::named(ours).next().unwrap();
        let end = if ours == "srp_cmd" {
            "offsetof(struct srp_cmd, cdb)".into()
        } else {
            format!("sizeof(struct {theirs})")
        };
        claim(format!("{end} == {}", layout.size()));
        for field in layout.fields.iter().filter(|field| !field.is_reserved()) {
            let member = renamed(pairs, field.name);
            claim(format!("offsetof(struct {theirs}, {member}) == {}", field.offset / 8));
            claim(format!(
                "sizeof(((struct {theirs} *)0)->{member}) == {}",
                field.width.div_ceil(8)
            ));
            if field.width == 1 {
                claim(format!(
                    "SRP_RSP_FLAG_{} == {}",
                    renamed(FLAGS, field.name),
                    0x80 >> (field.offset % 8)
                ));
            }
        }
    }
    for (name, prefix, pairs) in VALUES {
        let (header, field) = name.split_once('.').unwrap();
        let field = Layout::named(header).next().unwrap().field(field).unwrap().field();
        let Shape::Named(values) = field.shape else { panic!("{name} has no names") };
        for (name, value) in values {
            claim(format!(
                "{prefix}{} == {value}",
                renamed(pairs, name).to_uppercase().replace('-', "_")
            ));
        }
    }
    let folder = tempfile::tempdir().unwrap();
    let (file, program) = (folder.path().join("srp.c"), folder.path().join("srp"));
    std::fs::write(&file, source + "int main(void) { return 0; }\n").unwrap();
    compile_c(file, &program, &[]);
    command(program).run();
}
