//! The stand-in for libibverbs (see `standin/standin.h`), and a sysfs tree to go with it.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use ibraw_tests::{Netns, Place, compile_c, repository};
use tempfile::TempDir;

/// Debian's mstflint. Only its functions that pack a mailbox are called.
const PACKING_ORACLE: &str = "/usr/lib/x86_64-linux-gnu/mstflint/python_tools/ccmdif.so";

static LIBIBVERBS: LazyLock<Vec<u8>> = LazyLock::new(|| {
    library(&["objects", "account", "device", "queues", "wire"].map(|it| format!("standin/{it}.c")))
});
static MSTFLINT: LazyLock<Vec<u8>> = LazyLock::new(|| library(&["mstflint.c".to_owned()]));

/// A shared library, as bytes: compiling it for each card would take longer than most tests.
fn library(names: &[String]) -> Vec<u8> {
    let folder = repository().join("tests/interop/verbs");
    let sources: Vec<_> = names.iter().map(|name| folder.join(name)).collect();
    let mut flags = vec!["-shared", "-fPIC", "-Wl,-Bsymbolic"];
    flags.extend(sources[1..].iter().map(|path| path.to_str().unwrap()));
    let output = TempDir::new().unwrap();
    compile_c(&sources[0], output.path().join("library.so"), &flags);
    fs::read(output.path().join("library.so")).unwrap()
}

/// The card `standin0`, for programs in one namespace.
pub(crate) struct Card<'a> {
    netns: &'a Netns,
    interface: &'a str,
    folder: TempDir,
    sniffs: bool,
}

/// What the stand-in logged during one program.
#[derive(Debug)]
pub(crate) struct Account(String);

impl<'a> Card<'a> {
    /// A RoCE card behind `interface`.
    pub(crate) fn ethernet(netns: &'a Netns, interface: &'a str) -> Self {
        let card = Self::new(netns, interface);
        card.describe("ports/1/link_layer", "Ethernet");
        card.describe("ports/1/gid_attrs/types/0", "RoCE v2");
        card.describe("ports/1/gid_attrs/ndevs/0", interface);
        card.describe("ports/1/hw_counters/out_of_buffer", "1000");
        card
    }

    /// A native card with the LIDs 0x14 to 0x17, and 0x8012 as its second P_Key.
    pub(crate) fn native(netns: &'a Netns) -> Self {
        let card = Self::new(netns, "none");
        card.describe("ports/1/link_layer", "InfiniBand");
        card.describe("ports/1/lid", "0x14");
        card.describe("ports/1/lid_mask_count", "2");
        card.describe("ports/1/pkeys/1", "0x8012");
        card
    }

    /// A native card that can sniff: with `mlx4` by a flow, and with `mlx5` through the stand-in for
    /// mstflint. Its PCI address is one that no machine has.
    pub(crate) fn sniffing(netns: &'a Netns, driver: &str) -> Self {
        let mut card = Self::native(netns);
        fs::remove_file(card.sysfs("device/driver")).unwrap();
        symlink(format!("{driver}_core"), card.sysfs("device/driver")).unwrap();
        card.describe("device/uevent", "DRIVER=standin\nPCI_SLOT_NAME=fffe:fe:1e.7");
        fs::write(card.folder.path().join("cmtcr.so"), &*MSTFLINT).unwrap();
        card.sniffs = true;
        card
    }

    /// The socket on which the card's sniffer QP takes frames.
    pub(crate) fn cable(&self) -> PathBuf {
        self.folder.path().join("qp-0x2a")
    }

    /// The log so far, whatever it shows.
    pub(crate) fn log_so_far(&self) -> Account {
        Account(fs::read_to_string(self.log()).unwrap())
    }

    fn new(netns: &'a Netns, interface: &'a str) -> Self {
        let card = Self { netns, interface, folder: TempDir::new().unwrap(), sniffs: false };
        fs::write(card.folder.path().join("libibverbs.so.1"), &*LIBIBVERBS).unwrap();
        card.describe("node_type", "1: CA");
        card.describe("device/device", "0x1017");
        card.describe("ports/1/state", "4: ACTIVE");
        card.describe("ports/1/gids/0", "fe80:0000:0000:0000:0000:0000:0000:0001");
        card.describe("ports/1/pkeys/0", "0xffff");
        symlink("mlx5_core", card.sysfs("device/driver")).unwrap();
        card
    }

    pub(crate) fn sysfs(&self, file: &str) -> PathBuf {
        self.folder.path().join("class/infiniband/standin0").join(file)
    }

    pub(crate) fn describe(&self, file: &str, content: &str) {
        fs::create_dir_all(self.sysfs(file).parent().unwrap()).unwrap();
        fs::write(self.sysfs(file), format!("{content}\n")).unwrap();
    }

    fn log(&self) -> PathBuf {
        self.folder.path().join("log")
    }

    /// ibraw on this card, with a fresh log.
    pub(crate) fn ibraw(&self, line: &str) -> Command {
        fs::write(self.log(), "").unwrap();
        let mut ibraw = self.netns.ibraw(line);
        ibraw
            .env("LD_LIBRARY_PATH", self.folder.path())
            .env("SYSFS_PATH", self.folder.path())
            .env("STANDIN_LOG", self.log())
            .env("STANDIN_INTERFACE", self.interface)
            .env("STANDIN_DROP_FILE", self.sysfs("ports/1/hw_counters/out_of_buffer"))
            .env("IBRAW_MSTFLINT", self.folder.path().join("cmtcr.so"));
        if self.sniffs {
            ibraw.env("STANDIN_CARD", self.folder.path()).env("STANDIN_ORACLE", PACKING_ORACLE);
        }
        ibraw
    }

    /// The log of the program that has just ended, which must show no misuse and no leak.
    #[track_caller]
    pub(crate) fn account(&self) -> Account {
        let account = self.log_so_far();
        assert!(!account.0.contains("violation") && account.count("live") == 0, "{}", account.0);
        account
    }
}

impl Account {
    /// The rest of each line that starts with `word`.
    pub(crate) fn lines(&self, word: &str) -> Vec<&str> {
        self.0.lines().filter_map(|line| line.strip_prefix(word)?.strip_prefix(' ')).collect()
    }

    #[track_caller]
    pub(crate) fn count(&self, word: &str) -> u64 {
        self.lines(word)
            .first()
            .unwrap_or_else(|| panic!("no {word} in {}", self.0))
            .parse()
            .unwrap()
    }
}
