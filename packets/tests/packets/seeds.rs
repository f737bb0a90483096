//! Every property takes its seed from one place, so that CI repeats and one variable frees them all.

use std::fs;
use std::path::{Path, PathBuf};

/// Each Rust file under `folder`, with its text.
fn rust_files(folder: &Path) -> Vec<(PathBuf, String)> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        if entry.file_type().unwrap().is_dir() && name != "target" && !name.starts_with('.') {
            files.extend(rust_files(&path));
        } else if name.ends_with(".rs") {
            files.push((path.clone(), fs::read_to_string(path).unwrap()));
        }
    }
    files
}

#[test]
fn every_property_in_the_workspace_is_seeded() {
    let mut blocks = 0;
    for (path, text) in rust_files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("..")) {
        for body in text.split(concat!("proptest", "! {")).skip(1) {
            let first = body.trim_start().lines().next().unwrap_or_default();
            assert!(
                first.starts_with("#![proptest_config(") && first.contains("seeded("),
                "{}: start each block with #![proptest_config(seeded(CASES))]",
                path.display()
            );
            blocks += 1;
        }
    }
    assert!(blocks > 0, "the properties are no longer recognised");
}
