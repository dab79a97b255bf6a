//! The state file's bytes: the line `mqflow-checkpoint <version> <CRC-32 of the rest>`, then JSON.

use std::fmt::Display;

use crate::{Error, JobState};

pub const STATE_FILE: &str = "checkpoint";
const MAGIC: &str = "mqflow-checkpoint";
const WITHOUT_OPERATORS: u32 = 1;
/// A program that knows only the first would run on without the operators' state.
const WITH_OPERATORS: u32 = 2;
/// One that knows only the second would take positions that are out of date, and no keys.
const WITH_REPLICAS: u32 = 3;

#[derive(Debug, PartialEq)]
enum Unreadable {
    Damaged(String),
    NewerVersion(u32),
}

pub fn encode(state: &JobState) -> serde_json::Result<Vec<u8>> {
    let body = serde_json::to_vec(state)?;
    let has_operators = state.checkpoints().any(|checkpoint| !checkpoint.operators.is_empty());
    let is_list = state.completed.operators.values().any(|it| !it.heard.is_empty());
    let version = match has_operators {
        _ if state.replicas.is_some() || is_list => WITH_REPLICAS,
        true => WITH_OPERATORS,
        false => WITHOUT_OPERATORS,
    };
    let header = format!("{MAGIC} {version} {:08x}\n", crc32fast::hash(&body));
    Ok([header.into_bytes(), body].concat())
}

/// The state that `file` holds, if any, or why it is refused.
pub fn read(bytes: &[u8], file: impl Display) -> Result<Option<JobState>, Error> {
    match decode(bytes) {
        Ok(state) => Ok(Some(state).filter(|state| !state.is_vacant)),
        Err(Unreadable::Damaged(cause)) => {
            Err(Error::refusal(format_args!("the saved state {file} is damaged: {cause}"))
                .with_help(
                    "restore it from a backup; with none, --fresh --from-group goes on from the \
                 brokers' offsets, and --fresh alone from each table's start mode",
                ))
        }
        Err(Unreadable::NewerVersion(version)) => Err(Error::refusal(format_args!(
            "the saved state {file} has format {version}, which is newer than this mqflow"
        ))
        .with_help("run the mqflow that wrote it")),
    }
}

fn decode(bytes: &[u8]) -> Result<JobState, Unreadable> {
    let damaged = |cause: &str| Unreadable::Damaged(cause.into());
    let header_end = memchr::memchr(b'\n', bytes).ok_or_else(|| damaged("it has no header"))?;
    let (header, body) = (String::from_utf8_lossy(&bytes[..header_end]), &bytes[header_end + 1..]);
    let words: Vec<&str> = header.split(' ').collect();
    let [MAGIC, version, rest @ ..] = words.as_slice() else {
        return Err(damaged("it is not an mqflow checkpoint"));
    };
    match version.parse() {
        Ok(WITHOUT_OPERATORS..=WITH_REPLICAS) => {}
        Ok(newer) if newer > WITH_REPLICAS => return Err(Unreadable::NewerVersion(newer)),
        _ => return Err(damaged("its version is unreadable")),
    }
    if rest != [format!("{:08x}", crc32fast::hash(body))] {
        return Err(damaged("its checksum does not match"));
    }
    serde_json::from_slice(body).map_err(|cause| Unreadable::Damaged(cause.to_string()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::SourceState;

    fn state_with(splits: &[(String, u64)]) -> JobState {
        let mut source = SourceState::default();
        source.splits.extend(splits.iter().map(|(id, offset)| (id.clone(), (*offset).into())));
        let mut state = JobState::fresh();
        state.completed.sources.insert("orders".into(), source);
        state
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn reads_what_it_wrote(splits: Vec<(String, u64)>) {
            let state = state_with(&splits);
            prop_assert_eq!(decode(&encode(&state).unwrap()), Ok(state));
        }

        #[test]
        fn notices_any_flipped_bit_or_lost_tail(at: prop::sample::Index, bit in 0..8u8) {
            let mut bytes = encode(&state_with(&[("0".into(), 42)])).unwrap();
            let at = at.index(bytes.len());
            prop_assert!(decode(&bytes[..at]).is_err());
            bytes[at] ^= 1 << bit;
            prop_assert!(decode(&bytes).is_err());
        }
    }
}
