//! The uses of a table, beside plain reading and writing.

use mqflow_testkit::Job;

use crate::scripted::{Mood, Scripted};
use crate::{line, table, writing};

#[test]
fn a_subject_stays_one_step_of_the_path() {
    let registry = Scripted::start();
    writing(&[("url", &registry.url), ("schema-registry.subject", "../a b?c#d;%é")])
        .run()
        .success();
    assert_eq!(registry.lines(), ["POST /subjects/..%2Fa%20b%3Fc%23d%3B%25%C3%A9/versions"]);
}

#[test]
fn a_preview_fetches_and_registers_nothing() {
    let registry = Scripted::start();
    let options = [("url", &*registry.url), ("subject", "s")];
    let [input, output] = ["input", "output"].map(|name| table(name, "n INT", &options));
    let job = Job::new(&format!("{input} {output} INSERT INTO output SELECT * FROM input;"));
    job.write("input", line(1, &[2]));
    let preview = || job.mqflow(&["preview", Job::SCRIPT, "--output", "json"]);
    assert!(preview().success().stdout.contains(r#""n":1"#));
    assert_eq!(registry.lines(), ["GET /schemas/ids/1"]);
    registry.set(Mood::Status(503));
    preview().exit_code(1).stderr_has("cannot fetch schema 1");
}

#[test]
fn a_file_of_messages_is_looked_up() {
    let registry = Scripted::start();
    let job = Job::new(&format!(
        "{} CREATE TABLE shown (n INT) WITH ('connector' = 'print');
         CREATE TABLE ids (id INT) WITH ('connector' = 'datagen', 'fields.id.kind' = 'sequence',
           'fields.id.start' = '1', 'fields.id.end' = '3');
         INSERT INTO shown SELECT n FROM ids JOIN known FOR SYSTEM_TIME AS OF PROCTIME() ON id = n;",
        table("known", "n INT", &[("url", &registry.url)])
    ));
    job.write("known", line(1, &[2]) + &line(2, &[6]));
    assert_eq!(job.run().success().lines(), ["+I[1]", "+I[3]"]);
}
