//! Plugins that are built outside the workspace: the Redis example, and one on each released interface.

use std::fs::{self, File};
use std::io::Write;
use std::net::TcpListener;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use mqflow_testkit::{Job, Signal, binary, tools, wait_until};
use tempfile::TempDir;

static FROZEN: LazyLock<PathBuf> =
    LazyLock::new(|| build("connector-api/frozen/plugin", "libmqflow_frozen_plugin.so"));
static FROZEN_1_1: LazyLock<PathBuf> =
    LazyLock::new(|| build("connector-api/frozen-1.1/plugin", "libmqflow_frozen_plugin_1_1.so"));
static FROZEN_1_2: LazyLock<PathBuf> =
    LazyLock::new(|| build("connector-api/frozen-1.2/plugin", "libmqflow_frozen_plugin_1_2.so"));
static REDIS: LazyLock<PathBuf> =
    LazyLock::new(|| build("examples/redis-streams", "libmqflow_redis_streams.so"));

/// The crates share one target folder, so that their dependencies are compiled once.
fn build(folder: &str, library: &str) -> PathBuf {
    let target = binary().parent().unwrap().with_file_name("outside-plugins");
    let output = Command::new(env!("CARGO"))
        .current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(folder))
        .args(["build", "--locked", "--config", "profile.dev.debug=false", "--target-dir"])
        .arg(&target)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    target.join("debug").join(library)
}

fn job_with(plugin: &Path, script: &str) -> Job {
    let job = Job::new(script).env("MQFLOW_PLUGINS_DIR", "plugins");
    job.write("plugins/plugin.so", fs::read(plugin).unwrap());
    job
}

const FROZEN_JOB: &str = "
    CREATE TABLE numbers (n INT, tag STRING METADATA)
    WITH ('connector' = 'frozen', 'count' = '4', 'format' = 'csv');
    CREATE TABLE printed (n INT, tag STRING METADATA)
    WITH ('connector' = 'frozen', 'format' = 'json');
    INSERT INTO printed SELECT n * 10, UPPER(tag) FROM numbers WHERE n <> 2;";

#[test]
fn a_plugin_built_on_each_released_interface_reads_and_writes() {
    for plugin in [&FROZEN, &FROZEN_1_1, &FROZEN_1_2] {
        let outcome = job_with(plugin, FROZEN_JOB).run().success().stderr_has("counted to 4");
        let rows = [r#"TAG-1 {"n":10}"#, r#"TAG-3 {"n":30}"#, r#"TAG-4 {"n":40}"#];
        assert_eq!(outcome.lines(), rows);
    }
}

#[test]
fn a_reader_built_before_split_news_has_one_watermark() {
    let script = "
        CREATE TABLE numbers (n INT, ts AS TO_TIMESTAMP_LTZ(n, 0), WATERMARK FOR ts AS ts)
        WITH ('connector' = 'frozen', 'count' = '3', 'format' = 'csv',
          'scan.watermark.emit.strategy' = 'on-event');
        SELECT n, TIMESTAMPDIFF(SECOND, CURRENT_WATERMARK(ts), ts) FROM numbers;";
    for plugin in [&FROZEN, &FROZEN_1_1] {
        let outcome = job_with(plugin, script).run().success();
        assert_eq!(outcome.lines(), ["+I[1, null]", "+I[2, 1]", "+I[3, 1]"]);
    }
}

#[test]
fn a_reader_built_on_1_2_has_a_watermark_for_each_split() {
    let script = "
        CREATE TABLE numbers (n INT, ts AS TO_TIMESTAMP_LTZ(n, 0), WATERMARK FOR ts AS ts)
        WITH ('connector' = 'frozen', 'count' = '2', 'splits' = '2', 'format' = 'csv',
          'scan.watermark.emit.strategy' = 'on-event');
        SELECT n, TIMESTAMPDIFF(SECOND, CURRENT_WATERMARK(ts), ts) FROM numbers;";
    let outcome = job_with(&FROZEN_1_2, script).run().success();
    // The second split holds the watermark back until it is read.
    assert_eq!(outcome.lines(), ["+I[1, null]", "+I[2, null]", "+I[1, null]", "+I[2, 1]"]);
}

#[test]
fn a_writer_built_on_1_2_takes_upserts() {
    let script = "
        CREATE TABLE numbers (n INT) WITH ('connector' = 'frozen', 'format' = 'csv');
        CREATE TABLE few (k INT PRIMARY KEY NOT ENFORCED, total INT)
        WITH ('connector' = 'frozen', 'format' = 'csv');
        INSERT INTO few SELECT MOD(n, 2), SUM(n) FROM numbers GROUP BY MOD(n, 2) HAVING SUM(n) < 4;";
    assert_eq!(job_with(&FROZEN_1_2, script).run().success().lines(), ["1 1,1", "0 0,2", "1"]);
}

#[test]
fn a_row_that_a_writer_built_on_1_2_refuses_is_a_dead_letter() {
    let script = "
        CREATE TABLE numbers (n INT)
        WITH ('connector' = 'frozen', 'format' = 'csv', 'dead-letter.table' = 'letters');
        CREATE TABLE letters (payload STRING, source_position STRING) WITH ('connector' = 'print');
        CREATE TABLE picky (n INT) WITH ('connector' = 'frozen', 'format' = 'csv', 'refuse' = '20');
        INSERT INTO picky SELECT n * 10 FROM numbers;";
    let outcome = job_with(&FROZEN_1_2, script).run().success();
    let mut lines = outcome.lines();
    lines.sort_unstable();
    assert_eq!(lines, ["+I[20, number 2]", "10", "30"]);
}

#[test]
fn a_replica_refuses_a_sink_that_keeps_its_rows_in_checkpoints() {
    let job = job_with(&FROZEN_1_1, FROZEN_JOB).replica("a");
    let outcome = job.env("MQFLOW_SET", "execution.checkpointing.interval=20ms").run().exit_code(1);
    let outcome = outcome.stderr_has("replica Some(\"a\"), from group false");
    assert_eq!(outcome.stderr_has("`printed`: its connector keeps rows in checkpoints").stdout, "");
}

/// A private server on loopback, killed on drop.
struct Redis {
    server: Child,
    port: String,
    _folder: TempDir,
}

impl Redis {
    fn start() -> Self {
        // Another process can take the port between its choice and its use.
        (0..5).find_map(|_| Self::try_start()).expect("redis-server does not start")
    }

    fn try_start() -> Option<Self> {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let folder = TempDir::with_prefix("mqflow-redis-").unwrap();
        let log = folder.path().join("log");
        let server = tools::command("redis-server")
            .args(["--bind", "127.0.0.1", "--port", &port.to_string(), "--save", ""])
            .current_dir(&folder)
            .stdout(File::create(&log).unwrap())
            .spawn()
            .expect(tools::INSTALL_HINT);
        let mut redis = Self { server, port: port.to_string(), _folder: folder };
        let is_ready = || fs::read_to_string(&log).unwrap().contains("Ready to accept");
        wait_until("Redis is up", || is_ready() || redis.server.try_wait().unwrap().is_some());
        is_ready().then_some(redis)
    }

    fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// Gives `redis-cli` one command a line, and returns the lines that it prints.
    fn cli(&self, commands: &str) -> Vec<String> {
        let mut cli = tools::command("redis-cli")
            .args(["-h", "127.0.0.1", "-p", &self.port, "--raw"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        writeln!(cli.stdin.take().unwrap(), "{commands}").unwrap();
        let output = cli.wait_with_output().unwrap();
        assert!(output.status.success());
        String::from_utf8(output.stdout).unwrap().lines().map(str::to_owned).collect()
    }

    /// Adds an entry to the stream `input` for each number.
    fn add(&self, numbers: RangeInclusive<u32>) {
        let commands: Vec<_> = numbers.map(|n| format!("XADD input * payload {n}")).collect();
        self.cli(&commands.join("\n"));
    }

    /// A table on the stream of the same name.
    fn table(&self, name: &str, columns: &str, options: &str) -> String {
        format!(
            "CREATE TABLE `{name}` ({columns}) WITH ('connector' = 'redis-streams',
             'url' = '{}', 'stream' = '{name}', {options});",
            self.url()
        )
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        if self.server.kill().is_ok() {
            let _ = self.server.wait();
        }
    }
}

#[test]
fn redis_entries_go_in_and_out_also_after_a_lost_connection() {
    let redis = Redis::start();
    let script = redis.table("input", "word STRING, id STRING METADATA", "'format' = 'raw'")
        + &redis.table("output", "word STRING, id STRING", "'format' = 'json', 'field' = 'body'")
        + "INSERT INTO output SELECT UPPER(word), id FROM input";
    redis.cli("XADD input 1-1 other x payload 'tea 茶'");
    let running = job_with(&REDIS, &script).spawn();
    wait_until("the first entry is copied", || redis.cli("XLEN output") == ["1"]);
    redis.cli("CLIENT KILL TYPE normal\nXADD input 2-7 payload milk");
    let entries = || redis.cli("XRANGE output - +");
    let last = r#"{"word":"MILK","id":"2-7"}"#;
    wait_until("the second entry is copied", || entries().last().is_some_and(|line| line == last));
    running.stop(Signal::TERM).success();

    // The writer's failure rewinds the job, so the first entry may repeat.
    let mut written: Vec<_> = entries().chunks(3).map(|entry| entry[1..].join(" ")).collect();
    written.dedup();
    assert_eq!(written, [r#"body {"word":"TEA 茶","id":"1-1"}"#.into(), format!("body {last}")]);
}

/// Copies the numbers of the stream `input` to files, which show only what is committed.
fn redis_to_files(redis: &Redis, startup_mode: &str) -> Job {
    let options = format!("'format' = 'csv', 'scan.startup.mode' = '{startup_mode}'");
    let script = redis.table("input", "n INT", &options)
        + "SET 'execution.checkpointing.interval' = '100ms';
           CREATE TABLE files (n INT)
           WITH ('connector' = 'filesystem', 'path' = 'files', 'format' = 'csv');
           INSERT INTO files SELECT * FROM input";
    job_with(&REDIS, &script)
}

fn published(job: &Job) -> Vec<u32> {
    let mut numbers = Vec::new();
    for file in fs::read_dir(job.dir().join("files")).into_iter().flatten().flatten() {
        if file.file_name().to_string_lossy().starts_with("part-") {
            let text = fs::read_to_string(file.path()).unwrap();
            numbers.extend(text.lines().map(|line| line.parse::<u32>().unwrap()));
        }
    }
    numbers.sort_unstable();
    numbers
}

#[test]
fn a_killed_redis_job_resumes_with_each_entry_once() {
    let redis = Redis::start();
    let job = redis_to_files(&redis, "earliest");
    for first in [1, 1201, 2401] {
        let running = job.spawn();
        redis.add(first..=first + 599);
        wait_until("the entries are committed", || published(&job).contains(&(first + 599)));
        redis.add(first + 600..=first + 1199);
        running.stop(Signal::KILL).killed_by(Signal::KILL);
    }
    let running = job.spawn();
    wait_until("the last entry is committed", || published(&job).contains(&3600));
    running.stop(Signal::TERM).success();
    assert_eq!(published(&job), Vec::from_iter(1..=3600));
}

#[test]
fn latest_skips_only_what_redis_held_before_the_first_start() {
    let redis = Redis::start();
    redis.add(1..=3);
    let job = redis_to_files(&redis, "latest");
    let running = job.spawn();
    wait_until("the job reads", || redis.cli("CLIENT LIST").concat().contains("cmd=xread"));
    running.stop(Signal::KILL);
    redis.add(4..=5);
    let running = job.spawn();
    wait_until("the last entry is committed", || published(&job).contains(&5));
    running.stop(Signal::TERM).success();
    assert_eq!(published(&job), [4, 5]);
}

#[test]
fn a_redis_entry_without_the_field_is_named() {
    let redis = Redis::start();
    redis.cli("XADD input 5-0 other 1");
    let outcome = redis_to_files(&redis, "earliest").run().exit_code(1);
    outcome.stderr_has("stream input, entry 5-0: there is no field 'payload'");
}

#[test]
fn the_redis_example_keeps_the_connector_contract() {
    let redis = Redis::start();
    let url = format!("url={}", redis.url());
    let library = REDIS.to_str().unwrap();
    let args = ["plugins", "test", library, "--option", &url, "stream=contract", "format=raw"];
    let outcome = Job::new("").mqflow(&args).success();
    assert!(outcome.lines().iter().any(|line| line.starts_with("ok")), "{outcome}");
    assert_ne!(redis.cli("XLEN contract"), ["0"]);
}
