//! Running a target's checks without a fuzzer.

use std::{env, fs, io};

/// Checks `seeds`, and then each file that the command line names. It prints a file's name first,
/// so that the last line says which one failed.
pub fn run(seeds: impl IntoIterator<Item = Vec<u8>>, check: fn(&[u8])) -> io::Result<()> {
    seeds.into_iter().for_each(|seed| check(&seed));
    for path in env::args().skip(1) {
        println!("{path}");
        check(&fs::read(path)?);
    }
    Ok(())
}
