//! Upserts into, and lookups in, PostgreSQL and MySQL. Rates are by the clock, as most of the
//! time is spent waiting for the server.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use fastrand::Rng;
use mqflow_brokers::flink;
use mqflow_testkit::database::{Database, PrivateServer, Vendor};

use crate::RUNS;
use crate::digest::Digest;
use crate::engines::{Engines, HEAP_MIB};
use crate::report::{Row, Samples};
use crate::workload::{ORDERS, Query, files, order};

/// Each key comes twice.
const UPSERT_ROWS: usize = 120_000;
/// Each key comes once.
const LOOKUP_ROWS: usize = 40_000;
const JSON: &str = "'json'";
const STORED: &str = "id BIGINT PRIMARY KEY, user_id INT, city VARCHAR(40), \
                      amount DOUBLE PRECISION, ts TIMESTAMP(3) NULL";

const UPSERTS: Query = Query {
    messages: UPSERT_ROWS,
    output: "id BIGINT, user_id INT, city STRING, amount DOUBLE, ts TIMESTAMP(3), \
             PRIMARY KEY (id) NOT ENFORCED",
    select: "id, user_id, city, amount, ts FROM src",
    ..ORDERS
};

const LOOKUPS: Query = Query {
    messages: LOOKUP_ROWS,
    input: "id BIGINT, amount DOUBLE, seen AS PROCTIME()",
    output: "id BIGINT, amount DOUBLE, user_id INT, city STRING, ts TIMESTAMP(3)",
    select: "src.id, src.amount, known.user_id, known.city, known.ts \
             FROM src JOIN known FOR SYSTEM_TIME AS OF src.seen ON known.id = src.id",
    ..ORDERS
};

pub fn measure(engines: &Engines) -> Result<Vec<Row>> {
    let mut rng = Rng::with_seed(1);
    let mut ids = Vec::from_iter(0..UPSERT_ROWS / 2);
    rng.shuffle(&mut ids);
    let upserts = write_orders(engines, (0..ids.len()).chain(ids.iter().copied()), &mut rng)?;
    let lookups = write_orders(engines, ids[..LOOKUP_ROWS].iter().copied(), &mut rng)?;

    let mut rows = Vec::new();
    for (vendor, upserting, looking_up) in [
        (Vendor::Postgres, "Upserts, PostgreSQL", "Lookups without a cache, PostgreSQL"),
        (Vendor::MySql, "Upserts, MySQL", "Lookups without a cache, MySQL"),
    ] {
        let server = PrivateServer::start(vendor, &[]);
        let database = server.database();
        let upserted = Runs::new(&upserts, engines, |input| upsert(engines, database, input));
        let known = &upserted.flinks[0];
        let looked_up = Runs::new(&lookups, engines, |input| {
            let (table, output) = (table_options(database, &known.output), engines.new_name());
            let script = format!("CREATE TABLE known ({}) WITH ({table});\n", UPSERTS.output)
                + &LOOKUPS
                    .script(&files(input, JSON), &files(&engines.scratch.join(&output), JSON));
            Run { script, output }
        });

        let mut java = flink::classpath(flink::JDBC)?.optimizing_java(HEAP_MIB);
        java.args(["-Dwall=true", "-Duser.timezone=UTC"]);
        // Without a folder, Flink's checkpoints may hold only 5 MB.
        let folder = engines.new_path();
        let setting =
            format!("SET 'execution.checkpointing.dir' = 'file://{}';\n", folder.display());
        let runs = upserted.flinks.iter().chain(&looked_up.flinks);
        let scripts = runs.map(|run| format!("{setting}{}", run.script));
        let printed = engines.start_jobs(java, &Vec::from_iter(scripts))?.wait()?.stdout;
        let seconds: Vec<f64> = printed.lines().map(str::parse).collect::<Result<_, _>>()?;
        let (upsert_seconds, lookup_seconds) = seconds.split_at(upserted.flinks.len());

        rows.push(upserted.row(engines, upserting, &UPSERTS, upsert_seconds, |table| {
            let mut digest = Digest::default();
            let lines = database.lines(&format!("SELECT * FROM {table}"));
            lines.iter().for_each(|line| digest.add(line.as_bytes()));
            Ok(digest)
        })?);
        rows.push(looked_up.row(engines, looking_up, &LOOKUPS, lookup_seconds, |folder| {
            Digest::of_folder(&engines.scratch.join(folder))
        })?);
    }
    Ok(rows)
}

fn write_orders(
    engines: &Engines,
    ids: impl Iterator<Item = usize>,
    rng: &mut Rng,
) -> Result<PathBuf> {
    let folder = engines.new_path();
    fs::create_dir(&folder)?;
    // One file, so that both engines agree on a key's last row.
    let mut file = BufWriter::new(File::create(folder.join("orders"))?);
    for id in ids {
        writeln!(file, "{}", order(id, rng))?;
    }
    Ok(file.flush().map(|()| folder)?)
}

fn table_options(database: &Database, table: &str) -> String {
    format!("{}, 'table-name' = '{table}'", database.options())
}

fn upsert(engines: &Engines, database: &Database, input: &Path) -> Run {
    let table = engines.new_name().replace('-', "_");
    database.execute(&format!("CREATE TABLE {table} ({STORED})"));
    // Without this, Flink 2.3 refuses a sink with a key that the query lacks.
    let script = "SET 'table.exec.sink.require-on-conflict' = 'false';\n".to_owned()
        + &UPSERTS.script(&files(input, JSON), &table_options(database, &table));
    Run { script, output: table }
}

struct Run {
    script: String,
    /// The name of a table or a folder.
    output: String,
}

struct Runs {
    ours: Vec<Run>,
    /// The first warms the JVM, and the last has no input.
    flinks: Vec<Run>,
}

impl Runs {
    fn new(input: &Path, engines: &Engines, run: impl Fn(&Path) -> Run) -> Self {
        let runs = |count| Vec::from_iter((0..count).map(|_| run(input)));
        let mut flinks = runs(RUNS + 1);
        flinks.push(run(&engines.scratch.join("empty")));
        Self { ours: runs(RUNS), flinks }
    }

    /// Runs ours, once Flink's have run.
    fn row(
        &self,
        engines: &Engines,
        name: &'static str,
        query: &Query,
        flink_seconds: &[f64],
        digest: impl Fn(&str) -> Result<Digest>,
    ) -> Result<Row> {
        let flinks = digest(&self.flinks[0].output)?;
        let mut our_seconds = Vec::new();
        for run in &self.ours {
            our_seconds.push(engines.mqflow(&run.script)?.wall_seconds);
            let ours = digest(&run.output)?;
            ensure!(ours == flinks && ours.count > 0, "{name}: {ours:?}, but Flink has {flinks:?}");
        }
        let start_up = flink_seconds[RUNS + 1];
        let flink_seconds = flink_seconds[1..=RUNS].iter().map(|it| it - start_up);
        let ours = Samples::rates(query.messages, our_seconds);
        Ok(Row::rates(name, ours, "Flink", Samples::rates(query.messages, flink_seconds))
            .by_the_clock())
    }
}
