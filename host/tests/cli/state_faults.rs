//! A job with state, on a disk that fails it.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use mqflow_testkit::{Job, binary};
use walkdir::WalkDir;

use crate::windows::{run_until, sales, stopped_job};

fn file_of_keys(job: &Job) -> PathBuf {
    let mut paths =
        WalkDir::new(job.dir().join("state")).into_iter().map(|it| it.unwrap().into_path());
    paths.find(|path| path.extension().is_some_and(|it| it == "parquet")).unwrap()
}

#[test]
fn a_damaged_or_missing_file_of_keys_is_named_and_the_job_goes_on_once_it_is_back() {
    let job = stopped_job();
    let path = file_of_keys(&job);
    let (name, whole) = (path.file_name().unwrap().to_str().unwrap(), fs::read(&path).unwrap());
    let mut flipped = whole.clone();
    flipped[whole.len() / 8] ^= 1;
    for damaged in [Some(&flipped[..]), Some(&whole[..whole.len() / 2]), None] {
        damaged.map_or_else(|| fs::remove_file(&path), |bytes| fs::write(&path, bytes)).unwrap();
        let outcome = job.run().exit_code(2).stderr_has(name).stderr_has("help: ");
        assert_eq!(outcome.stdout, "");
    }
    fs::write(&path, whole).unwrap();
    assert_eq!(run_until(&job, &[], "+I[1,").lines(), ["+I[1, north, 6]"]);
}

#[test]
fn a_full_disk_fails_the_job_and_loses_nothing() {
    let job = stopped_job();
    let mut random = fastrand::Rng::with_seed(1);
    let shops = (0..2000).map(|_| format!("{:x},1,2024-05-20 09:01:40\n", random.u128(..)));
    job.write("in/b", sales(&[(4, 1)]) + &String::from_iter(shops));
    // With a limit on a file's size, a write fails halfway, as on a full disk.
    let limited = Command::new("sh")
        .args(["-c", "trap '' XFSZ; ulimit -f 16; exec timeout 120 \"$0\" \"$@\""])
        .arg(binary())
        .args(["run", Job::SCRIPT, "--state-dir", "state"])
        .args(["--set", "execution.checkpointing.interval=20ms"])
        .current_dir(job.dir())
        .output()
        .unwrap();
    let stderr = String::from_utf8_lossy(&limited.stderr);
    let error = stderr.lines().find(|line| line.starts_with("error: ")).expect(&stderr);
    assert!(error.contains("cannot write") && error.contains("File too large"), "{stderr}");
    assert_eq!((limited.status.code(), limited.stdout), (Some(1), Vec::new()));

    job.write("in/c", sales(&[(8, 2)]));
    let outcome = run_until(&job, &[], "+I[1, north, 6]");
    assert_eq!(outcome.lines().iter().filter(|line| line.ends_with(", 1]")).count(), 2000);
}

#[test]
fn a_crash_after_the_unstored_last_checkpoint_gives_the_totals_again() {
    let job = Job::new(&format!(
        "{} SET 'execution.checkpointing.interval' = '1h'; SET 'execution.runtime-mode' = 'batch';
         SELECT MOD(id, 2), SUM(id) FROM numbers GROUP BY MOD(id, 2);",
        crate::numbers(100, 1_000_000)
    ));
    let crashing = job.clone().env("MQFLOW_CRASH_AFTER", "acknowledge:1");
    let first = crashing.run().killed_by(mqflow_testkit::Signal::KILL);
    for outcome in [first, job.run().success()] {
        let mut totals = outcome.lines();
        totals.sort_unstable();
        assert_eq!(totals, ["+I[0, 2550]", "+I[1, 2500]"]);
    }
}
