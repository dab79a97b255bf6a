//! Reads Java's JKS files, which OpenSSL does not know.

use openssl::sha::sha1;

pub const MAGIC: [u8; 4] = [0xfe, 0xed, 0xfe, 0xed];
const DIGEST_BYTES: usize = 20;
/// The format mixes these words into the file's checksum.
const CHECKSUM_SALT: &[u8] = b"Mighty Aphrodite";

pub struct Entry<'a> {
    pub protected_key: Option<&'a [u8]>,
    /// In DER, the entry's own certificate first.
    pub chain: Vec<&'a [u8]>,
}

/// `None` for a damaged file.
pub fn entries(file: &[u8]) -> Option<Vec<Entry<'_>>> {
    let mut input = Input(file.strip_prefix(&MAGIC)?);
    let names_certificate_types = input.number(4)? == 2;
    let mut entries = Vec::new();
    for _ in 0..input.number(4)? {
        let tag = input.number(4)?;
        let (_alias, _created) = (input.sized(2)?, input.take(8)?);
        let (protected_key, certificates) = match tag {
            1 => (Some(input.sized(4)?), input.number(4)?),
            2 => (None, 1),
            _ => return None,
        };
        let mut chain = Vec::new();
        for _ in 0..certificates {
            if names_certificate_types {
                input.sized(2)?;
            }
            chain.push(input.sized(4)?);
        }
        entries.push(Entry { protected_key, chain });
    }
    (input.0.len() == DIGEST_BYTES).then_some(entries)
}

pub fn is_sealed_with(file: &[u8], password: &str) -> bool {
    file.split_last_chunk::<DIGEST_BYTES>().is_some_and(|(content, checksum)| {
        sha1(&[&utf16(password), CHECKSUM_SALT, content].concat()) == *checksum
    })
}

/// The key in PKCS#8, or `None` for a wrong password.
pub fn recover_key(protected: &[u8], password: &str) -> Option<Vec<u8>> {
    let mut fields = Input(Input(protected).der_value()?);
    let (_algorithm, data) = (fields.der_value()?, fields.der_value()?);
    let (salt, rest) = data.split_first_chunk::<DIGEST_BYTES>()?;
    let (encrypted, checksum) = rest.split_last_chunk::<DIGEST_BYTES>()?;
    let password = utf16(password);
    let digest = |bytes: &[u8]| sha1(&[&password, bytes].concat());
    let pad = std::iter::successors(Some(digest(salt)), |block| Some(digest(block))).flatten();
    let key: Vec<u8> = encrypted.iter().zip(pad).map(|(byte, pad)| byte ^ pad).collect();
    (digest(&key) == *checksum).then_some(key)
}

fn utf16(password: &str) -> Vec<u8> {
    password.encode_utf16().flat_map(u16::to_be_bytes).collect()
}

struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    fn number(&mut self, width: usize) -> Option<usize> {
        Some(self.take(width)?.iter().fold(0, |number, byte| number << 8 | usize::from(*byte)))
    }

    fn sized(&mut self, width: usize) -> Option<&'a [u8]> {
        let count = self.number(width)?;
        self.take(count)
    }

    fn der_value(&mut self) -> Option<&'a [u8]> {
        let _tag = self.take(1)?;
        match self.number(1)? {
            count @ ..0x80 => self.take(count),
            long_form => self.sized(long_form - 0x80),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn only_a_whole_file_is_read(content in vec(any::<u8>(), 0..99), cut: prop::sample::Index) {
            let header = [1_u32, 1, 2].map(u32::to_be_bytes).concat();
            let length = (content.len() as u32).to_be_bytes();
            let file = [&MAGIC[..], &header, &[0; 10], &length, &content, &[0; 20]].concat();
            prop_assert_eq!(entries(&file).unwrap()[0].chain[0], &content[..]);
            prop_assert!(entries(&file[..cut.index(file.len())]).is_none());
            prop_assert!(recover_key(&content, "password").is_none());
        }
    }
}
