//! Keeps the manual true. Its examples are only checked, never run: some name real hosts.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use mqflow_testkit::Job;
use regex::Regex;
use walkdir::WalkDir;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn read(file: &Path) -> String {
    fs::read_to_string(root().join(file)).unwrap_or_else(|cause| panic!("{file:?}: {cause}"))
}

/// Paths from the repository's root.
fn files(folder: &str, depth: usize, extension: &str) -> Vec<PathBuf> {
    let entries = WalkDir::new(root().join(folder)).max_depth(depth).sort_by_file_name();
    let files: Vec<PathBuf> = (entries.into_iter())
        .map(|entry| entry.unwrap().path().strip_prefix(root()).unwrap().to_owned())
        .filter(|path| path.extension().is_some_and(|own| own == extension))
        .collect();
    assert!(!files.is_empty(), "{folder} has no .{extension} file");
    files
}

fn pages() -> Vec<PathBuf> {
    [vec!["README.md".into()], files("docs", usize::MAX, "md")].concat()
}

fn captures(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

/// What `mqflow check` has against the script.
fn complaint(file: &Path, script: &str) -> Option<String> {
    let mut job = Job::new(script);
    for name in captures(r"\$\{(\w+)\}", script) {
        let value = match name.as_str() {
            "MQTT_URL" => "mqtt://localhost:1883",
            "KAFKA_SERVERS" => "localhost:9092",
            _ => "sample",
        };
        job = job.env(&name, value);
    }
    for schema in files("docs", 1, "proto") {
        job.write(&schema.file_name().unwrap().to_string_lossy(), read(&schema));
    }
    let outcome = job.check();
    (!outcome.status.success()).then(|| format!("{}:\n{}", file.display(), outcome.stderr))
}

#[test]
fn every_sql_block_passes_check() {
    let mut outcomes = Vec::new();
    for page in pages() {
        let blocks = captures(r"(?s)```sql\r?\n(.*?)```", &read(&page));
        outcomes.extend(blocks.iter().map(|block| complaint(&page, block)));
    }
    assert!(!outcomes.is_empty(), "found no SQL block");
    let complaints: Vec<String> = outcomes.into_iter().flatten().collect();
    assert!(complaints.is_empty(), "{}", complaints.join("\n"));
}

#[test]
fn every_example_passes_check() {
    let examples = files("examples", 1, "sql");
    let complaints: Vec<_> =
        examples.iter().filter_map(|file| complaint(file, &read(file))).collect();
    assert!(complaints.is_empty(), "{}", complaints.join("\n"));
}

#[test]
fn the_readme_links_every_page() {
    let readme = read("README.md".as_ref());
    let mut missing = files("docs", usize::MAX, "md");
    missing.retain(|page| {
        !page.starts_with("docs/reference") && !readme.contains(&format!("]({})", page.display()))
    });
    assert!(missing.is_empty(), "README.md does not link {missing:?}");
}

#[test]
fn every_link_leads_to_a_file() {
    let mut broken = Vec::new();
    for page in pages() {
        let mut links = captures(r"\]\(([\w./-]+)(?:#[\w-]*)?\)", &read(&page));
        links.retain(|link| !root().join(&page).with_file_name(link).exists());
        broken.extend(links.iter().map(|link| format!("{}: {link}", page.display())));
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_reference_is_what_the_connectors_declare() {
    const FIX: &str = "is stale: run `cargo xtask docs`";
    let job = Job::new("");
    let list = job.mqflow(&["plugins", "list"]).success().stdout;
    let rows = list.lines().skip(1).map_while(|row| row.split_whitespace().next());
    let mut expected = BTreeSet::from([PathBuf::from("docs/reference/README.md")]);
    for name in rows {
        let page = PathBuf::from(format!("docs/reference/{name}.md"));
        let declared = job.mqflow(&["plugins", "describe", name, "--markdown"]).success().stdout;
        let written = fs::read_to_string(root().join(&page)).unwrap_or_default();
        let below_notice = written.split_once("\n\n").map(|(_, rest)| rest);
        assert!(below_notice == Some(&declared), "{} {FIX}", page.display());
        expected.insert(page);
    }
    let present = BTreeSet::from_iter(files("docs/reference", 1, "md"));
    assert_eq!(present, expected, "docs/reference {FIX}");
}

#[test]
fn describe_shows_every_dialect_and_suggests_a_name() {
    let job = Job::new("");
    let text = job.mqflow(&["plugins", "describe", "RocketMQ"]).success().stdout;
    assert_eq!(
        captures(r"(?m)^rocketmq \((.*?)\):", &text),
        ["aliyun", "aliyun-mqtt", "apache", "volcano"]
    );
    assert!(text.contains("\n  endPoint  (text") && text.contains("\nMetadata:\n"), "{text}");
    job.mqflow(&["plugins", "describe", "kafak"]).exit_code(2).stderr_has("did you mean 'kafka'?");
}
