//! Nexmark's people, auctions and bids, as one file of JSON, and its side input as CSV.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use chrono::DateTime;
use nexmark::EventGenerator;
use nexmark::config::NexmarkConfig;
use nexmark::event::Event;
use serde_json::{Value, json};

pub const EVENTS: usize = 800_000;
/// Below the usual 10,000, so that this many events fill 20 windows of 10 seconds.
pub const EVENTS_A_SECOND: usize = 4_000;
const NOON_OF_1_MARCH_2026: u64 = 1_772_366_800_000;
const SIDE_ROWS: usize = 10_000;

/// It lies beside the events.
pub fn side_input(events: &Path) -> PathBuf {
    events.with_file_name("side-input.csv")
}

pub fn write(path: &Path) -> Result<()> {
    fs::write(
        side_input(path),
        String::from_iter((0..SIDE_ROWS).map(|id| format!("{id},{id}\n"))),
    )?;
    let usual = NexmarkConfig::default();
    let config = NexmarkConfig {
        base_time: NOON_OF_1_MARCH_2026,
        first_rate: EVENTS_A_SECOND,
        next_rate: EVENTS_A_SECOND,
        us_states: usual.us_states.iter().map(|state| state.to_uppercase()).collect(),
        ..usual
    };
    let mut file = BufWriter::new(File::create(path)?);
    for event in EventGenerator::new(config).take(EVENTS) {
        writeln!(file, "{}", message(event))?;
    }
    Ok(file.flush()?)
}

fn message(event: Event) -> Value {
    match event {
        Event::Person(it) => json!({"event_type": 0, "person": {
            "id": it.id, "name": it.name, "email": it.email_address, "card": it.credit_card,
            "city": it.city, "state": it.state, "ts": time(it.date_time), "extra": it.extra,
        }}),
        Event::Auction(it) => json!({"event_type": 1, "auction": {
            "id": it.id, "item": it.item_name, "description": it.description,
            "initial_bid": it.initial_bid, "reserve": it.reserve, "ts": time(it.date_time),
            "expires": time(it.expires), "seller": it.seller, "category": it.category,
            "extra": it.extra,
        }}),
        Event::Bid(it) => json!({"event_type": 2, "bid": {
            "auction": it.auction, "bidder": it.bidder, "price": it.price, "channel": it.channel,
            "url": it.url, "ts": time(it.date_time), "extra": it.extra,
        }}),
    }
}

fn time(millis: u64) -> Option<String> {
    let time = DateTime::from_timestamp_millis(millis as i64)?;
    Some(time.format("%Y-%m-%d %H:%M:%S%.3f").to_string())
}
