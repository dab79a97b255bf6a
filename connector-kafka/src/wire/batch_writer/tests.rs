use std::io::Read as _;

use bytes::Buf as _;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::wire::compress::Codec;

type Field = Option<Vec<u8>>;
/// A timestamp, a key, a value and headers.
type Record = (i64, Field, Field, Vec<(String, Field)>);

const CODECS: [Option<Codec>; 5] =
    [None, Some(Codec::Gzip), Some(Codec::Snappy), Some(Codec::Lz4), Some(Codec::Zstd)];

fn records() -> impl Strategy<Value = Vec<Record>> {
    let field = || proptest::option::of(vec(0..3_u8, 0..200));
    let time = prop_oneof![1..1000_i64, 1..i64::MAX];
    vec((time, field(), field(), vec(("[aé]{0,2}", field()), 0..3)), 1..80)
}

fn headers(record: &Record) -> impl Iterator<Item = Header<'_, &String>> {
    record.3.iter().map(|(name, value)| (name, value.as_deref()))
}

fn varint(rest: &mut &[u8]) -> i64 {
    let groups = rest.split_off(..=rest.iter().position(|byte| *byte < 0x80).unwrap()).unwrap();
    let number = groups.iter().rev().fold(0, |sum, byte| (sum << 7) | u64::from(byte & 0x7f));
    (number >> 1) as i64 ^ -((number & 1) as i64)
}

fn field(rest: &mut &[u8]) -> Field {
    usize::try_from(varint(rest)).ok().map(|length| rest.split_off(..length).unwrap().into())
}

fn unpack(codec: i16, mut packed: &[u8]) -> Vec<u8> {
    let mut plain = Vec::new();
    match CODECS[codec as usize] {
        None => packed.read_to_end(&mut plain),
        Some(Codec::Gzip) => flate2::read::GzDecoder::new(packed).read_to_end(&mut plain),
        Some(Codec::Lz4) => lz4_flex::frame::FrameDecoder::new(packed).read_to_end(&mut plain),
        Some(Codec::Zstd) => return zstd::decode_all(packed).unwrap(),
        // One block, after the stream's header and the block's length.
        Some(Codec::Snappy) => {
            return snap::raw::Decoder::new().decompress_vec(&packed[20..]).unwrap();
        }
    }
    .unwrap();
    plain
}

fn read(mut batch: &[u8]) -> (Stamp, bool, Vec<Record>) {
    assert_eq!((batch.get_i64(), batch.get_i32() as usize), (0, batch.len()));
    assert_eq!((batch.get_i32(), batch.get_u8()), (-1, 2));
    let checksum = u64::from(batch.get_u32());
    assert_eq!(checksum, crc_fast::checksum(crc_fast::CrcAlgorithm::Crc32Iscsi, batch));
    let (attributes, last_offset) = (batch.get_i16(), batch.get_i32());
    let (first_time, latest_time) = (batch.get_i64(), batch.get_i64());
    let stamp =
        Stamp { producer_id: batch.get_i64(), epoch: batch.get_i16(), sequence: batch.get_i32() };
    assert_eq!(batch.get_i32(), last_offset + 1);
    let plain = unpack(attributes & 7, batch);
    let mut rest = &plain[..];
    let records = Vec::from_iter((0..=last_offset).map(|offset| {
        let record = field(&mut rest).unwrap();
        let body = &mut &record[..];
        assert_eq!(body.get_u8(), 0);
        let time = first_time + varint(body);
        assert_eq!(varint(body), i64::from(offset));
        let (key, value) = (field(body), field(body));
        let headers = (0..varint(body))
            .map(|_| (String::from_utf8(field(body).unwrap()).unwrap(), field(body)))
            .collect();
        assert!(body.is_empty());
        (time, key, value, headers)
    }));
    assert!(rest.is_empty());
    assert_eq!(records.iter().map(|record| record.0).max(), Some(latest_time));
    (stamp, attributes & TRANSACTIONAL != 0, records)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(100)
    })]

    #[test]
    fn a_batch_keeps_to_its_limit_and_gives_back_what_it_took(
        records in records(),
        limit in 1..30_000_usize,
        codec in proptest::sample::select(&CODECS[..]),
        (producer_id, epoch, sequence, is_transactional) in any::<(i64, i16, i32, bool)>(),
    ) {
        let mut writer = BatchWriter::new(vec![7; 100], limit);
        let mut taken = Vec::new();
        for it in records {
            let (key, value) = (it.1.as_deref(), it.2.as_deref());
            if writer.push(it.0, key, value, || headers(&it)) {
                match taken.len() {
                    0 => prop_assert_eq!(writer.size(), size_alone(key, value, headers(&it))),
                    _ => prop_assert!(writer.size() <= limit),
                }
                taken.push(it);
            }
        }
        let batch = writer.seal(&mut Compressor::new(codec, None), Stamp::NONE, is_transactional);
        prop_assert_eq!(read(&batch), (Stamp::NONE, is_transactional, taken.clone()));
        let stamp = Stamp { producer_id, epoch, sequence };
        prop_assert_eq!(read(&with_stamp(batch.into(), stamp)), (stamp, is_transactional, taken));
    }
}
