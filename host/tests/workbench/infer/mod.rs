//! `mqflow infer`. Each table that it prints is checked, and read by the program.

mod changelogs;
mod csv;
mod json;
mod options;
mod properties;
mod with_servers;

use mqflow_testkit::{Job, Outcome};
use serde_json::Value;

/// Far longer than a busy machine needs. A sample that ends by itself does not wait for it.
const WAIT: &str = "50s";

fn infer(job: &Job, options: &[&str], flags: &[&str]) -> Outcome {
    let options = options.iter().flat_map(|option| ["--option", option]);
    let wait = if flags.contains(&"--wait") { &[][..] } else { &["--wait", WAIT] };
    let flags = flags.iter().chain(wait).copied();
    job.mqflow(&Vec::from_iter(["infer"].into_iter().chain(options).chain(flags)))
}

fn infer_file(job: &Job, options: &[&str]) -> Outcome {
    infer(job, &[&["connector=filesystem", "path=in"], options].concat(), &[])
}

fn with_file(contents: impl AsRef<[u8]>) -> Job {
    let job = Job::new("");
    job.write("in", contents);
    job
}

/// A printed table that has passed `mqflow check`.
struct Table {
    job: Job,
    text: String,
}

impl Table {
    #[track_caller]
    fn new(job: &Job, inferred: Outcome) -> Self {
        let text = inferred.success().stdout;
        assert!(text.starts_with("CREATE TABLE ") && text.ends_with("\n);\n"), "{text}");
        job.write(Job::SCRIPT, &text);
        job.check().success();
        Self { job: job.clone(), text }
    }

    #[track_caller]
    fn of_file(contents: impl AsRef<[u8]>, options: &[&str]) -> Self {
        let job = with_file(contents);
        Self::new(&job, infer_file(&job, options))
    }

    /// What stands between the first brackets, on one line and without comments.
    fn columns(&self) -> String {
        let lines = self.text.lines().skip(1).take_while(|line| !line.starts_with(')'));
        let lines = lines.map(str::trim).filter(|line| !line.starts_with("--"));
        Vec::from_iter(lines).join(" ").replace("< ", "<").replace(" >", ">")
    }

    #[track_caller]
    fn has(&self, parts: &[&str]) -> &Self {
        parts.iter().for_each(|part| assert!(self.text.contains(part), "{part}\n{}", self.text));
        self
    }

    /// The first `limit` rows, or all of a source that ends.
    #[track_caller]
    fn select(&self, query: &str, limit: usize) -> Vec<Value> {
        self.job.write(Job::SCRIPT, format!("{}{query};", self.text));
        let args = ["preview", Job::SCRIPT, "--output", "json", "--limit", &limit.to_string()];
        let outcome = self.job.mqflow(&args).success();
        let row = |line: &&str| serde_json::from_str::<Value>(line).unwrap()["row"].take();
        outcome.lines().iter().map(row).collect()
    }

    #[track_caller]
    fn rows(&self) -> Vec<Value> {
        self.select("SELECT * FROM t", 10_000)
    }
}

fn lines(values: impl IntoIterator<Item = impl ToString>) -> String {
    values.into_iter().map(|value| value.to_string() + "\n").collect()
}
