//! What the fuzz targets share: the form of an input, seeds, mutations and invariants.

pub mod bitwise;
pub mod catalogue;
pub mod input;
pub mod invariants;
pub mod model;
pub mod mutate;
mod print;
pub mod vocabulary;

/// Writes the seeds to the folder `$IBRAW_FUZZ_SEEDS`, if that is set. A target calls it before
/// libFuzzer reads its corpus.
pub fn sow(seeds: fn() -> Vec<Vec<u8>>) {
    let Some(folder) = std::env::var_os("IBRAW_FUZZ_SEEDS") else { return };
    for (number, seed) in seeds().iter().enumerate() {
        let path = std::path::Path::new(&folder).join(format!("seed-{number}"));
        std::fs::write(&path, seed).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    }
}
