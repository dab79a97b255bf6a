//! The checks against plugins in memory, each with one chosen flaw.

mod bytes;
mod functions;
mod rows;

use clap::Parser;
use mqflow_runtime::registry::Registry;

#[derive(Parser)]
struct Call {
    #[command(flatten)]
    args: super::Args,
}

/// The exit status, and all that the user is told.
fn verdict_on(registry: &Registry, flags: &[&str]) -> (i32, String) {
    let Call { args } = Call::parse_from([&["test", "memory.so", "--timeout=3s"], flags].concat());
    let mut report = String::new();
    let outcome = super::suites(&args, registry).and_then(|suites| {
        super::suite::run_all(suites, |line| {
            report.push_str(line);
            Ok(())
        })
    });
    match outcome {
        Ok(()) => (0, report),
        Err(failure) => {
            (failure.exit_status(), report + &failure.message + &failure.help.unwrap_or_default())
        }
    }
}

#[track_caller]
fn assert_says((status, report): (i32, String), expected_status: i32, expected: &[&str]) {
    let has_all = expected.iter().all(|text| report.contains(text));
    assert!(status == expected_status && has_all, "{status}\n{report}");
}

/// The first word of each line.
#[track_caller]
fn assert_passes((status, report): (i32, String), marks: &str) {
    let words = report.lines().filter_map(|line| line.split(' ').next());
    assert_eq!((status, words.collect::<Vec<_>>().join(" ").as_str()), (0, marks), "{report}");
}
