//! The portable paths, which the public functions take only on other processors, against the fast
//! ones. The crate's outer tests hold those to the bitwise definitions.

use super::{Coverage, Framing, VCRC_TABLE, vcrc};
use crate::headers::Bth;
use crate::random;

#[test]
fn portable_and_fast_paths_agree_at_every_length() {
    let framings =
        [(Framing::Lrh, 8), (Framing::Grh, 40), (Framing::Ipv4, 28), (Framing::Ipv6, 48)];
    for len in (0..1200).chain(4090..4200) {
        let noise: Vec<u8> = (0..len).map(|at| random::at(len, at) as u8).collect();
        assert_eq!(vcrc(&noise), VCRC_TABLE.checksum(&noise), "{len} bytes");
        for (framing, bth) in framings.into_iter().filter(|(_, bth)| bth + Bth::SIZE <= noise.len())
        {
            let coverage = Coverage::new(framing, &noise, bth);
            assert_eq!(coverage.icrc(), coverage.portable_icrc(), "{framing:?}, {len} bytes");
        }
    }
}
