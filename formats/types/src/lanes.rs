//! Compares a block of bytes at once. Bit `n` of each answer is about byte `n`.

#[cfg(not(target_arch = "x86_64"))]
use self::portable::same;
#[cfg(target_arch = "x86_64")]
use self::sse2::same;

pub const BLOCK: usize = 32;
pub type Block = [u8; BLOCK];

#[inline(always)]
pub fn same_bytes(a: &Block, b: &Block) -> u32 {
    same(a, [b])
}

#[inline(always)]
pub fn among<const N: usize>(block: &Block, wanted: [u8; N]) -> u32 {
    let mut blocks = [[0; BLOCK]; N];
    for (block, byte) in blocks.iter_mut().zip(wanted) {
        *block = [byte; BLOCK];
    }
    same(block, blocks.each_ref())
}

/// The first of the `wanted` bytes. It looks at whole blocks only, and so misses the last few.
#[inline(always)]
pub fn find_in_blocks<const N: usize>(bytes: &[u8], wanted: [u8; N]) -> Option<usize> {
    let mut at = 0;
    loop {
        match among(bytes.get(at..)?.first_chunk()?, wanted) {
            0 => at += BLOCK,
            found => return Some(at + found.trailing_zeros() as usize),
        }
    }
}

/// Where `wanted` is. Quicker than `memchr` when it comes often.
#[inline(always)]
pub fn positions(bytes: &[u8], wanted: u8) -> impl Iterator<Item = usize> {
    let (mut next, mut found) = (0, 0);
    std::iter::from_fn(move || {
        while found == 0 {
            let rest = bytes.get(next..).filter(|rest| !rest.is_empty())?;
            found = match (rest.first_chunk(), bytes.last_chunk()) {
                (Some(block), _) => among(block, [wanted]),
                (None, Some(last)) => among(last, [wanted]) >> (BLOCK - rest.len()),
                _ => rest.iter().rfold(0, |bits, byte| bits << 1 | u32::from(*byte == wanted)),
            };
            next += BLOCK;
        }
        let at = next - BLOCK + found.trailing_zeros() as usize;
        found &= found - 1;
        Some(at)
    })
}

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod sse2 {
    use std::arch::x86_64::{
        _mm_cmpeq_epi8, _mm_loadu_si128, _mm_movemask_epi8, _mm_or_si128, _mm_setzero_si128,
    };

    use super::Block;

    /// The bytes of `block` that one of the `others` has in the same place.
    #[inline(always)]
    pub fn same<const N: usize>(block: &Block, others: [&Block; N]) -> u32 {
        let mut bits = 0;
        for at in [0, 16] {
            // SAFETY: every x86-64 has SSE2, and each load reads one half of a block.
            let half = unsafe {
                let own = _mm_loadu_si128(block.as_ptr().add(at).cast());
                let mut hits = _mm_setzero_si128();
                for other in others {
                    let other = _mm_loadu_si128(other.as_ptr().add(at).cast());
                    hits = _mm_or_si128(hits, _mm_cmpeq_epi8(own, other));
                }
                _mm_movemask_epi8(hits)
            };
            bits |= (half as u32) << at;
        }
        bits
    }
}

#[cfg(any(test, not(target_arch = "x86_64")))]
mod portable {
    use super::Block;

    #[inline(always)]
    pub fn same<const N: usize>(block: &Block, others: [&Block; N]) -> u32 {
        const LOW_BITS: u64 = u64::from_le_bytes([0x7F; 8]);
        let word = |block: &Block, at: usize| u64::from_le_bytes(block.as_chunks().0[at]);
        let zeros = |word: u64| !(((word & LOW_BITS) + LOW_BITS) | word | LOW_BITS);
        (0..4).fold(0, |bits, at| {
            let hits =
                others.iter().fold(0_u64, |hits, it| hits | zeros(word(block, at) ^ word(it, at)));
            // Gathers the top bit of each byte in the highest byte.
            bits | (((hits >> 7).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u32) << (8 * at)
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn blocks_agree_with_single_bytes(
            bytes in vec(select(&[0, 1, 2, 0x7F, 0x80, 0x81, 0xFF][..]), 0..100),
            wanted in select(&[0, 1, 0x80, 0xFF][..]),
        ) {
            let expected = Vec::from_iter((0..bytes.len()).filter(|at| bytes[*at] == wanted));
            prop_assert_eq!(&Vec::from_iter(positions(&bytes, wanted)), &expected);
            let first = expected.first().filter(|at| **at < bytes.len() / BLOCK * BLOCK);
            prop_assert_eq!(find_in_blocks(&bytes, [wanted, 9]), first.copied());
            if let (Some(a), Some(b)) = (bytes.first_chunk(), bytes.last_chunk()) {
                let bits = (0..BLOCK).fold(0, |bits, at| bits | u32::from(a[at] == b[at]) << at);
                prop_assert_eq!([same_bytes(a, b), portable::same(a, [b])], [bits; 2]);
            }
        }
    }
}
