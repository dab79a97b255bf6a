//! Nexmark's people, auctions and bids as JSON, and its side input as CSV.

use std::fs::{self, File};
use std::io::{BufWriter, Seek, Write};
use std::mem;
use std::path::{Path, PathBuf};

use anyhow::Result;
use chrono::DateTime;
use nexmark::EventGenerator;
use nexmark::config::NexmarkConfig;
use nexmark::event::Event;

use super::queries::Query;

/// The smaller input. Every size is a multiple of it.
pub const SMALL: usize = 400_000;
/// About 7 GB.
const MOST_IN_ORDER: usize = 60 * SMALL;
pub const EVENTS_A_SECOND: usize = 10_000;
const NOON_OF_1_MARCH_2026: u64 = 1_772_366_800_000;
const SIDE_ROWS: usize = 10_000;

/// It lies beside the events.
pub fn side_input(events: &Path) -> PathBuf {
    events.with_file_name("side-input.csv")
}

/// For a query that is about files, and so writes them even when its results are not wanted.
pub fn discarded(events: &Path) -> PathBuf {
    events.with_file_name("discarded")
}

/// One stream of events in one file, which is cut or extended to the size that a run needs.
/// Several files would not do, as Flink reads them in no fixed order.
pub struct Events {
    path: PathBuf,
    /// The file's length after each multiple of [`SMALL`] that it holds, from none on.
    lengths: Vec<u64>,
}

impl Events {
    pub fn new(folder: &Path) -> Result<Self> {
        fs::create_dir_all(folder)?;
        let mut events = Self { path: folder.join("events.json"), lengths: vec![0] };
        let side = String::from_iter((0..SIDE_ROWS).map(|id| format!("{id},{id}\n")));
        fs::write(side_input(&events.path), side)?;
        fs::copy(events.prefix(SMALL)?, events.small())?;
        Ok(events)
    }

    /// Rounds `size` up to a possible one.
    pub fn fit(query: &Query, size: usize) -> usize {
        let size = size.next_multiple_of(SMALL);
        if query.has_state() { size.min(MOST_IN_ORDER) } else { size }
    }

    /// A query without state gets the smaller input over and over, which takes no room.
    pub fn input(&mut self, query: &Query, size: usize) -> Result<PathBuf> {
        if query.has_state() && size > SMALL {
            return self.prefix(size);
        }
        let folder = self.path.with_file_name(format!("repeated-{size}"));
        if !folder.exists() {
            fs::create_dir(&folder)?;
            for copy in 0..size / SMALL {
                fs::hard_link(self.small(), folder.join(format!("part-{copy}")))?;
            }
        }
        Ok(folder)
    }

    pub fn prefix(&mut self, size: usize) -> Result<PathBuf> {
        self.lengths.truncate(size / SMALL + 1);
        let held = self.lengths.len() - 1;
        let file = File::options().create(true).append(true).open(&self.path)?;
        file.set_len(self.lengths[held])?;
        let mut file = BufWriter::with_capacity(1 << 20, file);
        let mut events = generator().with_offset((held * SMALL) as u64);
        for _ in held..size / SMALL {
            events.by_ref().take(SMALL).try_for_each(|event| write(&mut file, event))?;
            self.lengths.push(file.stream_position()?);
        }
        Ok(self.path.clone())
    }

    pub fn discard_output(&self) -> Result<()> {
        let folder = discarded(&self.path);
        Ok(if folder.exists() { fs::remove_dir_all(folder) } else { Ok(()) }?)
    }

    /// Leaves the stream's file on disk.
    pub fn keep(self) {
        mem::forget(self);
    }

    fn small(&self) -> PathBuf {
        self.path.with_file_name("small.json")
    }
}

impl Drop for Events {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

fn generator() -> EventGenerator {
    let usual = NexmarkConfig::default();
    EventGenerator::new(NexmarkConfig {
        base_time: NOON_OF_1_MARCH_2026,
        first_rate: EVENTS_A_SECOND,
        next_rate: EVENTS_A_SECOND,
        us_states: usual.us_states.iter().map(|state| state.to_uppercase()).collect(),
        ..usual
    })
}

/// The generator's texts hold nothing that JSON must escape.
fn write(file: &mut impl Write, event: Event) -> std::io::Result<()> {
    match event {
        Event::Person(it) => writeln!(
            file,
            r#"{{"event_type":0,"person":{{"id":{},"name":"{}","email":"{}","card":"{}","city":"{}","state":"{}","ts":"{}","extra":"{}"}}}}"#,
            it.id,
            it.name,
            it.email_address,
            it.credit_card,
            it.city,
            it.state,
            time(it.date_time),
            it.extra,
        ),
        Event::Auction(it) => writeln!(
            file,
            r#"{{"event_type":1,"auction":{{"id":{},"item":"{}","description":"{}","initial_bid":{},"reserve":{},"ts":"{}","expires":"{}","seller":{},"category":{},"extra":"{}"}}}}"#,
            it.id,
            it.item_name,
            it.description,
            it.initial_bid,
            it.reserve,
            time(it.date_time),
            time(it.expires),
            it.seller,
            it.category,
            it.extra,
        ),
        Event::Bid(it) => writeln!(
            file,
            r#"{{"event_type":2,"bid":{{"auction":{},"bidder":{},"price":{},"channel":"{}","url":"{}","ts":"{}","extra":"{}"}}}}"#,
            it.auction,
            it.bidder,
            it.price,
            it.channel,
            it.url,
            time(it.date_time),
            it.extra,
        ),
    }
}

fn time(millis: u64) -> String {
    let seconds = DateTime::from_timestamp((millis / 1000) as i64, 0).unwrap_or_default();
    format!("{}.{:03}", seconds.naive_utc(), millis % 1000)
}
