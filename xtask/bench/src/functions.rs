//! The same work done by a built-in function, and by one of the plugin in `examples/functions`.

use std::fs;

use anyhow::{Result, ensure};

use crate::RUNS;
use crate::digest::Digest;
use crate::engines::Engines;
use crate::report::{Row, Samples};
use crate::workload::{MESSAGES, ORDERS, files};

const DECLARATIONS: &str = "CREATE FUNCTION to_upper AS 'example.Upper';
    CREATE FUNCTION divide AS 'example.Divide';
    CREATE FUNCTION words AS 'example.Words';
    CREATE FUNCTION mean AS 'example.WeightedAverage';";
const RIVAL: &str = "built in";
/// Calls around one another, enough to stand out from the rest of a job.
const DEPTH: usize = 32;

/// Each has its result's columns, and then its query with the plugin and without.
const JOBS: [(&str, &str, [&str; 2]); 4] = [
    (
        "A job with a function of text",
        "s STRING",
        ["to_upper(name) FROM src", "UPPER(name) FROM src"],
    ),
    ("A job with a function of numbers", "n BIGINT", ["divide(id, 7) FROM src", "id / 7 FROM src"]),
    (
        "A job with a table function",
        "word STRING, letters INT",
        [
            "word, letters FROM src, LATERAL TABLE(words(note)) AS w (word, letters)",
            "word, CHAR_LENGTH(word) FROM src, UNNEST(SPLIT(note, ' ')) AS u (word)",
        ],
    ),
    (
        "A job with an aggregate function",
        "user_id INT, amount DOUBLE",
        [
            "user_id, mean(amount, 1) FROM src GROUP BY user_id",
            "user_id, AVG(amount) FROM src GROUP BY user_id",
        ],
    ),
];

/// Each has its result's column, its innermost argument, and the two calls around `{}`.
const CALLS: [(&str, &str, &str, [&str; 2]); 2] = [
    ("One call on text", "s STRING", "name", ["to_upper({})", "UPPER({})"]),
    ("One call on numbers", "n BIGINT", "id", ["divide({}, 7)", "({} / 7)"]),
];

pub fn measure(engines: &Engines) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for (name, columns, selects) in JOBS {
        let [own, built_in] = selects.map(|select| final_table(engines, columns, select));
        let (own, built_in) = (own?, built_in?);
        ensure!(own == built_in && own.count > 0, "{name}: {own:?}, but built in {built_in:?}");
        let [own, built_in] = cpu_seconds(engines, columns, selects)?
            .map(|seconds| Samples::rates(MESSAGES, seconds));
        rows.push(Row::rates(name, own, RIVAL, built_in));
    }
    for (name, columns, argument, calls) in CALLS {
        let nested = |call: &str| {
            (0..DEPTH).fold(argument.to_owned(), |inner, _| call.replace("{}", &inner))
        };
        let selects =
            [nested(calls[0]), nested(calls[1]), argument.into()].map(|it| it + " FROM src");
        let [own, built_in, none] =
            cpu_seconds(engines, columns, selects.each_ref().map(|it| &**it))?;
        let none = Samples::of(none).median;
        let nanos = |seconds: f64| (seconds - none) * 1e9 / (MESSAGES * DEPTH) as f64;
        let [own, built_in] = [own, built_in].map(|it| Samples::of(it.into_iter().map(nanos)));
        rows.push(Row::costs(name, "ns", own, RIVAL, built_in));
    }
    Ok(rows)
}

fn script(engines: &Engines, columns: &str, select: &str, sink: &str) -> String {
    let source = files(&engines.scratch.join(ORDERS.folder), "'json'");
    format!(
        "{DECLARATIONS}\nCREATE TABLE src ({}) WITH ({source});\n\
         CREATE TABLE dst ({columns}) WITH ({sink});\nINSERT INTO dst SELECT {select};\n",
        ORDERS.input
    )
}

fn final_table(engines: &Engines, columns: &str, select: &str) -> Result<Digest> {
    let output = engines.new_path();
    engines.mqflow(&script(engines, columns, select, &files(&output, "'debezium-json'")))?;
    let digest = Digest::of_changes(&output, None)?;
    Ok(fs::remove_dir_all(output).map(|()| digest)?)
}

/// In turns, so that a shared machine's slow minutes hit all.
fn cpu_seconds<const N: usize>(
    engines: &Engines,
    columns: &str,
    selects: [&str; N],
) -> Result<[Vec<f64>; N]> {
    let mut seconds = selects.map(|_| Vec::new());
    for _ in 0..RUNS {
        for (select, seconds) in selects.iter().zip(&mut seconds) {
            let script = script(engines, columns, select, "'connector' = 'blackhole'");
            seconds.push(engines.mqflow(&script)?.cpu_seconds);
        }
    }
    Ok(seconds)
}
