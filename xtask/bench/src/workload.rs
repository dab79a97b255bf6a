//! The inputs, and the SQL that both engines run on them.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use fastrand::Rng;

use crate::engines::Engines;

pub const MESSAGES: usize = 1_000_000;
/// On average.
pub const ORDER_BYTES: u64 = 187;
/// The bytes that [`ORDERS`] writes as JSON, over those that it reads.
pub const WRITTEN_SHARE: f64 = 0.25;
const FILES: usize = 4;
const CITIES: [&str; 5] = ["Hangzhou", "Lisbon", "São Paulo", "北京", "Nairobi"];

pub struct Query {
    /// The folder of its input, as JSON.
    pub folder: &'static str,
    pub messages: usize,
    pub input: &'static str,
    pub output: &'static str,
    pub select: &'static str,
}

pub const ORDERS: Query = Query {
    folder: "orders",
    messages: MESSAGES,
    input: "id BIGINT, user_id INT, name STRING, city STRING, amount DOUBLE, paid BOOLEAN, \
            ts TIMESTAMP(3), note STRING",
    output: "id BIGINT, user_id INT, city STRING, amount DOUBLE, ts TIMESTAMP(3)",
    select: "id, user_id, UPPER(city), amount * 2, ts FROM src WHERE amount > 500",
};

pub const WIDE: Query = Query {
    folder: "wide",
    messages: MESSAGES / 4,
    input: "id BIGINT, kind STRING, url STRING, extra STRING, tags ARRAY<STRING>, \
            person ROW<name STRING, email STRING, age INT, home ROW<city STRING, zip STRING>>, \
            items ARRAY<ROW<sku STRING, units INT, price DOUBLE>>, counts MAP<STRING, INT>",
    output: "id BIGINT, who STRING, mail STRING, page STRING, plan STRING, sku STRING, tag_count INT",
    select: "id, CONCAT(UPPER(person.name), ' of ', person.home.city), \
             SPLIT_INDEX(person.email, '@', 1), REGEXP_EXTRACT(url, '/p/([0-9]+)', 1), \
             JSON_VALUE(extra, '$.account.plan'), items[1].sku, CARDINALITY(tags) \
             FROM src WHERE kind <> 'ping'",
};

pub const RAW: Query =
    Query { input: "body BYTES", output: "body BYTES", select: "body FROM src", ..ORDERS };

impl Query {
    /// `source` and `sink` are the tables' options.
    pub fn script(&self, source: &str, sink: &str) -> String {
        let Self { input, output, select, .. } = self;
        format!(
            "SET 'execution.checkpointing.interval' = '5s';\n\
             SET 'parallelism.default' = '1';\n\
             CREATE TABLE src ({input}) WITH ({source});\n\
             CREATE TABLE dst ({output}) WITH ({sink});\n\
             INSERT INTO dst SELECT {select};\n"
        )
    }
}

/// A script that only changes the format or the place of rows with these columns.
pub fn conversion(columns: &'static str, source: &str, sink: &str) -> String {
    Query { input: columns, output: columns, select: "* FROM src", ..ORDERS }.script(source, sink)
}

pub fn files(folder: &Path, format: &str) -> String {
    format!("'connector' = 'filesystem', 'path' = '{}', 'format' = {format}", folder.display())
}

pub fn order(id: usize, rng: &mut Rng) -> String {
    let (user, city, cents) = (rng.u32(..100_000), CITIES[id % 5], rng.u32(100..100_000));
    format!(
        r#"{{"id":{id},"user_id":{user},"name":"customer-{user}","city":"{city}","amount":{}.{:02},"paid":{},"ts":"2026-03-{:02} 12:{:02}:{:02}.{:03}","note":"gift wrap, deliver after {}pm please, ring twice"}}"#,
        cents / 100,
        cents % 100,
        rng.bool(),
        rng.u8(1..29),
        rng.u8(..60),
        rng.u8(..60),
        rng.u16(..1000),
        rng.u8(1..9),
    )
}

fn event(id: usize, rng: &mut Rng) -> String {
    let (user, city) = (rng.u32(..100_000), CITIES[id % 5]);
    let kind = ["view", "click", "buy", "ping"][rng.usize(..4)];
    let item = |_| {
        let (sku, units) = (rng.u32(..50_000), rng.u8(1..9));
        format!(r#"{{"sku":"SKU-{sku}","units":{units},"price":{units}9.95}}"#)
    };
    let items = (0..3).map(item).collect::<Vec<_>>().join(",");
    format!(
        r#"{{"id":{id},"kind":"{kind}","url":"https://shop.example/p/{user}?ref=mail&lang=en","extra":"{{\"account\":{{\"plan\":\"tier-{}\",\"seats\":12}},\"beta\":true}}","tags":["new","mobile","promo-{}"],"person":{{"name":"customer {user}","email":"c{user}@mail.example","age":{},"home":{{"city":"{city}","zip":"{user}"}}}},"items":[{items}],"counts":{{"views":{},"clicks":3,"errors":0}},"agent":"Mozilla/5.0 (X11, Linux x86_64) Gecko/20100101"}}"#,
        rng.u8(..4),
        rng.u8(..),
        rng.u8(18..90),
        rng.u8(..),
    )
}

pub fn whole_millions(messages: usize) -> usize {
    messages.next_multiple_of(MESSAGES)
}

/// A folder that has the orders over and over, as links.
pub fn repeated_orders(engines: &Engines, messages: usize) -> Result<PathBuf> {
    let folder = engines.new_path();
    fs::create_dir(&folder)?;
    for _ in 0..messages / MESSAGES {
        for file in engines.scratch.join(ORDERS.folder).read_dir()? {
            fs::hard_link(file?.path(), folder.join(engines.new_name()))?;
        }
    }
    Ok(folder)
}

pub fn write_inputs(scratch: &Path) -> Result<()> {
    let mut rng = Rng::with_seed(1);
    for (query, line) in [(ORDERS, order as fn(usize, &mut Rng) -> String), (WIDE, event)] {
        let folder = scratch.join(query.folder);
        fs::create_dir_all(&folder)?;
        for part in 0..FILES {
            let mut file = BufWriter::new(File::create(folder.join(format!("part-{part}")))?);
            for id in (part..query.messages).step_by(FILES) {
                writeln!(file, "{}", line(id, &mut rng))?;
            }
            file.flush()?;
        }
    }
    Ok(fs::create_dir_all(scratch.join("empty"))?)
}
