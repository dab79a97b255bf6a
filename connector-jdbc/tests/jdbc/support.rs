//! Scripts and checks that the tests share.

use std::cell::Cell;
use std::fs;

use mqflow_testkit::database::{Database, PASSWORD, USER, Vendor};
use mqflow_testkit::{Job, Outcome, Running, wait_until};

pub const KEYED: &str = "id INT, name STRING, PRIMARY KEY (id) NOT ENFORCED";
pub const UNKEYED: &str = "id INT, name STRING";
/// Then only the sink's own triggers flush.
pub const NO_CHECKPOINTS: &str = "SET 'execution.checkpointing.interval' = '1h';";

/// Declares `t`, for the database's table `t`. A `more` that is not empty starts with a comma.
pub fn table(db: &Database, columns: &str, more: &str) -> String {
    table_at(&db.url(), columns, more)
}

pub fn table_at(url: &str, columns: &str, more: &str) -> String {
    format!(
        "CREATE TABLE t ({columns}) WITH ('connector' = 'jdbc', 'url' = '{url}', 'table-name' = 't',
           'username' = '{USER}', 'password' = '{PASSWORD}'{more});\n"
    )
}

/// Declares `input`, for the folder of that name.
pub fn input(columns: &str, format: &str, more: &str) -> String {
    format!(
        "CREATE TABLE input ({columns}) WITH ('connector' = 'filesystem', 'path' = 'input',
           'format' = '{format}', 'scan.parallelism' = '1'{more});\n"
    )
}

/// Copies `lines` to `t`. With `keeps_dead_letters`, see [`dead_letters`].
pub fn copying(table: &str, format: &str, lines: &str, keeps_dead_letters: bool) -> Job {
    let more = if keeps_dead_letters { ", 'dead-letter.table' = 'dead'" } else { "" };
    let job = Job::new(&format!(
        "{table}{}
         CREATE TABLE dead (payload STRING, error STRING) WITH ('connector' = 'filesystem', 'path' = 'dead', 'format' = 'json');
         INSERT INTO t SELECT * FROM input;",
        input(columns_for(format), format, more)
    ));
    job.write("input/rows", lines);
    job
}

/// Changes with no key would pass through state, which knows only the rows that it has seen.
fn columns_for(format: &str) -> &'static str {
    if format == "debezium-json" { KEYED } else { UNKEYED }
}

pub fn dead_letters(job: &Job) -> Vec<String> {
    written(job, "dead")
}

/// The lines of a folder's finished files.
pub fn written(job: &Job, folder: &str) -> Vec<String> {
    let files = fs::read_dir(job.dir().join(folder)).into_iter().flatten().map(Result::unwrap);
    let finished = files.filter(|file| file.file_name().to_string_lossy().starts_with("part"));
    let text: String = finished.map(|file| fs::read_to_string(file.path()).unwrap()).collect();
    text.lines().map(String::from).collect()
}

/// A job that runs `statement` on whatever lines it is sent as `input`.
pub struct Live {
    pub job: Job,
    pub running: Running,
    files: Cell<usize>,
}

impl Live {
    pub fn start(tables: &str, columns: &str, format: &str, statement: &str) -> Self {
        let input = input(columns, format, ", 'source.monitor-interval' = '20ms'");
        let job = Job::new(&format!("{tables}{input}{statement}"));
        let job = job.env("MQFLOW_METRICS_ADDRESS", "127.0.0.1:0");
        fs::create_dir(job.dir().join("input")).unwrap();
        Self { running: job.spawn(), job, files: Cell::new(0) }
    }

    pub fn copying(table: &str, format: &str) -> Self {
        Self::start(table, columns_for(format), format, "INSERT INTO t SELECT * FROM input;")
    }

    pub fn send(&self, lines: &str) {
        let name = format!("input/{:04}", self.files.replace(self.files.get() + 1));
        fs::rename(self.job.write("next", lines), self.job.dir().join(name)).unwrap();
    }
}

/// CSV of `id,name`.
pub fn numbered(ids: impl Iterator<Item = usize>) -> String {
    ids.map(|id| format!("{id},n{id}\n")).collect()
}

/// Inserts the ids from 1 to `count`.
pub fn fill(db: &Database, table: &str, count: usize) {
    let rows: Vec<String> = (1..=count).map(|id| format!("({id}, 'n{id}')")).collect();
    db.execute(&format!("INSERT INTO {table} (id, name) VALUES {}", rows.join(",")));
}

/// In `debezium-json`.
pub fn insert(id: usize, name: &str) -> String {
    format!("{{\"op\":\"c\",\"after\":{{\"id\":{id},\"name\":\"{name}\"}}}}\n")
}

pub fn delete(id: usize, name: &str) -> String {
    format!("{{\"op\":\"d\",\"before\":{{\"id\":{id},\"name\":\"{name}\"}}}}\n")
}

pub fn update(id: usize, old: &str, new: &str) -> String {
    let row = |name: &str| format!("{{\"id\":{id},\"name\":\"{name}\"}}");
    format!("{{\"op\":\"u\",\"before\":{},\"after\":{}}}\n", row(old), row(new))
}

pub fn content(db: &Database) -> Vec<String> {
    db.lines("SELECT id, name FROM t ORDER BY id")
}

#[track_caller]
pub fn wait_for_content(db: &Database, expected: &[&str]) {
    wait_until(&format!("the table holds {expected:?}"), || content(db) == expected);
}

/// Has the server close every other connection to this database.
pub fn close_connections(db: &Database) {
    if db.vendor() == Vendor::Postgres {
        return db.execute(
            "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity
             WHERE datname = current_database() AND pid <> pg_backend_pid()",
        );
    }
    let others = "SELECT id FROM information_schema.processlist WHERE db = DATABASE() AND id <> CONNECTION_ID()";
    for id in db.lines(others) {
        // It may have ended by itself.
        let _ = db.try_rows(&format!("KILL {id}"));
    }
}

/// The printed rows, such as `+I[1, a]`.
pub fn sorted(outcome: &Outcome) -> Vec<&str> {
    let mut lines: Vec<&str> = outcome.lines().into_iter().map(without_subtask).collect();
    lines.sort_unstable();
    lines
}

fn without_subtask(line: &str) -> &str {
    line.split_once("> ")
        .filter(|(number, _)| number.parse::<u32>().is_ok())
        .map_or(line, |it| it.1)
}
