//! Logs of every shape are read as they were written, and no bytes can do harm.
//! `PROPTEST_CASES` asks for a longer run, and `PROPTEST_RNG_SEED` for other cases.

use std::io::Write;

use kafka_protocol::messages::ProducerId;
use kafka_protocol::messages::fetch_response::AbortedTransaction;
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::*;

const LIMIT: usize = 20_000;
const TRANSACTIONAL: i16 = 1 << 4;
const MARKER: i16 = 3 << 4;

type Value = Option<Vec<u8>>;
/// Offset, timestamp, key, value and headers.
type Owned = (i64, i64, Value, Value, Vec<(Vec<u8>, Value)>);

fn config() -> ProptestConfig {
    let config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    match config.rng_seed {
        RngSeed::Random => ProptestConfig { rng_seed: RngSeed::Fixed(21), ..config },
        _ => config,
    }
}

fn put_varint(into: &mut Vec<u8>, number: i64) {
    let mut zigzag = ((number << 1) ^ (number >> 63)) as u64;
    while zigzag >= 0x80 {
        into.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    into.push(zigzag as u8);
}

fn put_sized(into: &mut Vec<u8>, bytes: Option<&[u8]>) {
    put_varint(into, bytes.map_or(-1, |it| it.len() as i64));
    into.extend(bytes.unwrap_or_default());
}

/// Snappy has Java's framing in batches at odd offsets.
fn compress(codec: i16, is_odd: bool, plain: Vec<u8>) -> Vec<u8> {
    let snappy = |bytes: &[u8]| snap::raw::Encoder::new().compress_vec(bytes).unwrap();
    match codec {
        1 => {
            let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
            gzip.write_all(&plain).and_then(|()| gzip.finish()).unwrap()
        }
        2 if is_odd => {
            let blocks = plain.chunks(50).map(snappy);
            let framed = blocks.flat_map(|it| [(it.len() as u32).to_be_bytes().to_vec(), it]);
            b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01".iter().copied().chain(framed.flatten()).collect()
        }
        2 => snappy(&plain),
        3 => {
            let mut lz4 = lz4_flex::frame::FrameEncoder::new(Vec::new());
            lz4.write_all(&plain).unwrap();
            lz4.finish().unwrap()
        }
        4 => zstd::encode_all(&plain[..], 1).unwrap(),
        _ => plain,
    }
}

fn batch(offsets: Range<i64>, attributes: i16, producer: i64, records: &[Owned]) -> Vec<u8> {
    let mut plain = Vec::new();
    for (offset, timestamp, key, value, headers) in records {
        let mut record = vec![0];
        put_varint(&mut record, timestamp.wrapping_sub(1000));
        put_varint(&mut record, offset - offsets.start);
        put_sized(&mut record, key.as_deref());
        put_sized(&mut record, value.as_deref());
        put_varint(&mut record, headers.len() as i64);
        for (name, value) in headers {
            put_sized(&mut record, Some(name));
            put_sized(&mut record, value.as_deref());
        }
        put_sized(&mut plain, Some(&record));
    }
    let checked = [
        &attributes.to_be_bytes()[..],
        &((offsets.end - offsets.start - 1) as i32).to_be_bytes(),
        &1000_i64.to_be_bytes(),
        &2000_i64.to_be_bytes(),
        &producer.to_be_bytes(),
        &[0; 6],
        &(records.len() as i32).to_be_bytes(),
        &compress(attributes & 7, offsets.start % 2 == 1, plain),
    ]
    .concat();
    let (length, crc) = (checked.len() as i32 + 9, crc_fast::crc32_iscsi(&checked));
    let (first, epoch_and_magic) = (offsets.start.to_be_bytes(), [0, 0, 0, 7, 2]);
    [&first[..], &length.to_be_bytes(), &epoch_and_magic, &crc.to_be_bytes(), &checked].concat()
}

fn plain(offset: i64) -> Owned {
    (offset, 1000, None, Some(vec![offset as u8]), Vec::new())
}

fn data(bytes: Vec<u8>) -> PartitionData {
    PartitionData::default().with_records(Some(bytes.into())).with_high_watermark(1000)
}

/// Stops after every `step` records, as a reader does whose batch is full.
fn read(mut log: FetchedLog, next: i64, step: usize) -> (Vec<Owned>, i64, Stop) {
    let (mut inflater, mut place) = (Inflater::new(LIMIT), Place { next, epoch: None });
    let mut found = Vec::<Owned>::new();
    loop {
        let stop = log.read(&mut inflater, &mut place, |it| {
            let own = |bytes: Option<&[u8]>| bytes.map(Vec::from);
            let headers = it.headers.clone().map(|(name, value)| (name.into(), own(value)));
            found.push((it.offset, it.timestamp, own(it.key), own(it.value), headers.collect()));
            !found.len().is_multiple_of(step)
        });
        assert!(inflater.output.capacity() <= 4 * LIMIT);
        if stop != Stop::Full {
            return (found, place.next, stop);
        }
    }
}

/// Batches with their offsets and records. Compaction has left gaps in and between them.
fn logs() -> impl Strategy<Value = Vec<(Vec<u8>, Range<i64>, Vec<Owned>)>> {
    let value = || option::of(vec(0..3_u8, 0..150));
    let record = (any::<i64>(), value(), value(), vec((vec(0..2_u8, 0..2), value()), 0..3));
    let shape = (0..5_i16, any::<bool>(), 0..3_i64, vec(option::of(record), 1..6));
    vec(shape, 1..5).prop_map(|shapes| {
        let mut end = 0;
        let build = |(codec, is_appended, gap, slots): (i16, bool, i64, Vec<Option<_>>)| {
            let offsets = end + gap..end + gap + slots.len() as i64;
            end = offsets.end;
            let mut records =
                Vec::from_iter(offsets.clone().zip(slots).filter_map(|(at, slot)| {
                    slot.map(|(time, key, value, headers)| (at, time, key, value, headers))
                }));
            let bytes = batch(offsets.clone(), codec | i16::from(is_appended) << 3, -1, &records);
            records.iter_mut().filter(|_| is_appended).for_each(|it| it.1 = 2000);
            (bytes, offsets, records)
        };
        shapes.into_iter().map(build).collect()
    })
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn the_whole_batches_of_a_fetch_are_read_from_any_offset(
        batches in logs(), next in 0..8_i64, step in 1..5_usize, cut in option::of(any::<Index>()),
    ) {
        let mut bytes = Vec::from_iter(batches.iter().flat_map(|it| it.0.clone()));
        bytes.truncate(cut.map_or(usize::MAX, |it| it.index(bytes.len())));
        let (mut left, mut expected, mut end) = (bytes.len(), Vec::new(), None);
        for (bytes, offsets, records) in batches {
            let Some(rest) = left.checked_sub(bytes.len()) else { break };
            expected.extend(records.into_iter().filter(|it| it.0 >= next));
            (left, end) = (rest, Some(offsets.end));
        }
        let log = FetchedLog::new(data(bytes), true);
        prop_assert_eq!(log.extent().end, end.map(|next| Place { next, epoch: Some(7) }));
        prop_assert_eq!(read(log, next, step), (expected, end.unwrap_or(0).max(next), Stop::End));
    }

    #[test]
    fn damage_under_the_checksum_makes_just_that_batch_bad(
        batches in logs(), which in any::<Index>(), at in any::<Index>(), flip in 1..=255_u8,
    ) {
        let (which, mut batches) = (which.index(batches.len()), batches);
        let damaged = &mut batches[which].0;
        let at = 17 + at.index(damaged.len() - 17);
        damaged[at] ^= flip;
        let bytes = batches.iter().flat_map(|it| it.0.clone()).collect();
        let (found, _, stop) = read(FetchedLog::new(data(bytes), true), 0, 3);
        prop_assert!(found.iter().eq(batches[..which].iter().flat_map(|it| &it.2)));
        let limit = batches.get(which + 1).map_or(1000, |it| it.1.start);
        let is_named = |bad: &Range<i64>| bad.start == batches[which].1.start && bad.end <= limit;
        prop_assert!(matches!(&stop, Stop::Bad(bad, Code::BadMessage) if is_named(bad)), "{stop:?}");
    }

    #[test]
    fn mutated_and_arbitrary_bytes_end_in_a_verdict(
        batches in logs(),
        edits in vec((any::<Index>(), vec(prop_oneof![any::<u8>(), Just(0xff), Just(0x7f)], 1..9)), 1..6),
        noise in vec(any::<u8>(), 0..200),
        codec in 0..8_u8,
    ) {
        let mut mutated = Vec::from_iter(batches.into_iter().flat_map(|it| it.0));
        for (at, patch) in edits {
            let at = at.index(mutated.len());
            mutated[at..].iter_mut().zip(patch).for_each(|(byte, new)| *byte = new);
        }
        let mut framed = [batch(0..9, 0, -1, &[]), noise.clone()].concat();
        (framed[11], framed[22]) = (framed[11] + noise.len() as u8, codec);
        for bytes in [mutated, noise, framed] {
            let log = FetchedLog::new(data(bytes), false);
            log.extent();
            let (found, next, _) = read(log, 0, 2);
            prop_assert!(found.iter().map(|it| it.0).chain([next]).is_sorted_by(|a, b| a < b));
        }
    }
}

#[test]
fn aborted_transactions_and_all_markers_are_hidden() {
    let write = |at, producer| batch(at..at + 1, TRANSACTIONAL, producer, &[plain(at)]);
    let end = |at, producer, commits| {
        let marker = (at, 0, Some(vec![0, 0, 0, commits]), Some(vec![0; 6]), Vec::new());
        batch(at..at + 1, MARKER, producer, &[marker])
    };
    let log = [
        write(0, 1),
        end(1, 1, 1),
        write(2, 1),
        write(3, 2),
        batch(4..5, 0, 1, &[plain(4)]),
        end(5, 1, 0),
        write(6, 1),
        end(7, 2, 1),
        end(8, 1, 1),
        write(9, 1),
        end(10, 1, 0),
    ];
    let visible = |aborts: &[i64]| {
        let abort = |first: &i64| {
            AbortedTransaction::default().with_producer_id(ProducerId(1)).with_first_offset(*first)
        };
        let aborts = Some(aborts.iter().map(abort).collect());
        let data = data(log.concat()).with_aborted_transactions(aborts);
        let (found, next, stop) = read(FetchedLog::new(data, true), 0, 1);
        assert_eq!((next, stop), (11, Stop::End));
        Vec::from_iter(found.iter().map(|it| it.0))
    };
    assert_eq!(visible(&[9, 2]), [0, 3, 4, 6]);
    assert_eq!(visible(&[]), [0, 2, 3, 4, 6, 9]);
}

#[test]
fn a_batch_that_inflates_past_the_limit_is_bad_in_every_codec() {
    for (codec, first) in (1..5).flat_map(|codec| [(codec, 0), (codec, 1)]) {
        let stop = |bytes| {
            let record = (first, 1000, None, Some(vec![0; bytes]), Vec::new());
            let bytes = batch(first..first + 1, codec, -1, &[record]);
            read(FetchedLog::new(data(bytes), true), 0, 9).2
        };
        assert_eq!(stop(LIMIT - 20), Stop::End);
        assert_eq!(stop(50 * LIMIT), Stop::Bad(first..first + 1, Code::BadCompression));
    }
}

#[test]
fn an_older_message_format_is_left_to_librdkafka() {
    let mut old = batch(1..2, 0, -1, &[plain(1)]);
    old[16] = 1;
    let log = FetchedLog::new(data([batch(0..1, 0, -1, &[plain(0)]), old].concat()), true);
    assert!(log.extent().is_foreign);
    assert_eq!(read(log, 0, 9), (vec![plain(0)], 1, Stop::Foreign));
}
