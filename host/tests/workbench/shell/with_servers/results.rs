use mqflow_testkit::Job;

use super::super::{ENDLESS, THREE};
use super::{answered, clear, open};

/// Reads each file that comes into the folder `in`.
const SALES: &str = "CREATE TABLE sales (city STRING, ts TIMESTAMP(0), WATERMARK FOR ts AS ts)
  WITH ('connector' = 'filesystem', 'path' = 'in', 'format' = 'csv',
        'source.monitor-interval' = '100ms');";

fn with_sales(first: &str) -> Job {
    let job = Job::new(SALES);
    add(&job, "0", first);
    job
}

fn add(job: &Job, name: &str, rows: &str) {
    std::fs::create_dir_all(job.dir().join("in")).unwrap();
    std::fs::rename(job.write("next", rows), job.dir().join("in").join(name)).unwrap();
}

fn sales<'a>(cities: impl IntoIterator<Item = &'a str>) -> String {
    cities.into_iter().map(|city| format!("{city},2026-01-01 12:00:00\n")).collect()
}

#[test]
fn an_updating_query_refreshes_in_place_and_leaves_its_table() {
    let job = with_sales(&sales(["上海", "Oslo"]));
    let terminal = open(&job, (80, 20));
    terminal.type_text("SELECT city, COUNT(*) AS n FROM sales GROUP BY city;\n");
    terminal.wait_for("| Oslo | 1 |\n| 上海 | 1 |\n2 rows");
    add(&job, "1", &sales(["上海", "上海"]));
    let table = "| city | n |\n| ---- | - |\n| Oslo | 1 |\n| 上海 | 3 |\n2 rows";
    terminal.wait_for(table);
    terminal.press("C-c");
    assert!(!answered(&terminal, &format!("{table} · stopped")).contains("WARN"));
    assert_eq!(terminal.scrollback().matches("上海").count(), 1);
}

#[test]
fn a_table_fits_the_terminal_through_a_resize() {
    let cities = Vec::from_iter((10..50).map(|n| format!("{n}{}", "宽".repeat(20))));
    let terminal = open(&with_sales(&sales(cities.iter().map(String::as_str))), (100, 60));
    terminal.type_text("SELECT city, COUNT(*) AS n FROM sales GROUP BY city;\n");
    terminal.wait_for(&format!("| {} | 1 |\n40 rows", cities[39]));
    terminal.resize((30, 15));
    terminal.wait_until("a smaller table", |screen| {
        let rows = screen.matches("宽…  | 1 |\n").count() + screen.matches("宽… | 1 |\n").count();
        screen.lines().nth(1).is_some_and(|line| line.starts_with("| city"))
            && screen.contains(&format!("First {rows} of 40 rows"))
    });
    terminal.resize((100, 60));
    terminal.wait_for(&format!("| {} | 1 |\n40 rows", cities[39]));
}

#[test]
fn a_top_n_is_shown_in_its_order() {
    let terminal = open(&Job::new(THREE), (80, 20));
    terminal.type_text("SELECT 'x' AS a, n FROM three ORDER BY n DESC LIMIT 2;\n");
    answered(&terminal, "| x | 3 |\n| x | 2 |\n2 rows · finished");
}

#[test]
fn ctrl_c_ends_each_query_and_never_the_shell() {
    let sink = "CREATE TABLE sink (n INT) WITH ('connector' = 'blackhole');";
    let terminal = open(&Job::new(&format!("{ENDLESS}{sink}")), (120, 30));
    for (statement, running, ended) in [
        ("SELECT n FROM endless; SELECT 'NEVER' || '!';", "rows so far", "stopped after"),
        ("SELECT COUNT(*) FROM endless;", "1 row · read", "stopped after"),
        ("INSERT INTO sink SELECT n FROM endless;", "write sink", "stopped"),
        ("SELECT n FROM endless;", "rows so far", "stopped after"),
    ] {
        terminal.type_text(&format!("{statement}\n"));
        terminal.wait_for(running);
        terminal.press("C-c");
        let screen = answered(&terminal, ended);
        assert!(!screen.contains("NEVER!") && !screen.contains(running), "{screen}");
        terminal.press("C-c");
        terminal.wait_for("mqflow>\nmqflow>");
        clear(&terminal);
    }
    terminal.type_text("exit;\n");
    terminal.wait_for_exit(0);
}

#[test]
fn a_window_that_does_not_close_says_why() {
    let job = with_sales(&sales(["Oslo"]));
    let terminal = open(&job, (200, 20));
    terminal.type_text(
        "SELECT window_end, COUNT(*) AS n FROM TUMBLE(TABLE sales, DESCRIPTOR(ts), INTERVAL '1' HOUR) \
         GROUP BY window_start, window_end;\n",
    );
    terminal.wait_until("the reason", |screen| {
        screen.contains("No rows so far · read 1")
            && screen.contains("watermark of `sales` has not moved")
    });
    add(&job, "1", "Oslo,2026-01-01 13:00:00\n");
    terminal.wait_for("| 2026-01-01 13:00:00.000 | 1 |\n1 row so far");
}

#[test]
fn a_wide_plan_keeps_its_margin() {
    let terminal = open(&Job::new(THREE), (50, 50));
    terminal
        .type_text("EXPLAIN SELECT n, COUNT(*), SUM(n), MAX(n), MIN(n) FROM three GROUP BY n;\n");
    let screen = answered(&terminal, "Delivery");
    let plan = screen.split_once("Plan\n").unwrap().1.trim_end_matches("mqflow>");
    assert!(plan.lines().all(|line| line.is_empty() || line.starts_with("    ")), "{screen}");
}

#[test]
fn the_log_waits_for_the_table() {
    let job = with_sales(&sales(["Oslo"]));
    let terminal = open(&job, (200, 30));
    terminal.type_text(
        "CREATE TABLE dead (error STRING) WITH ('connector' = 'blackhole');
         SELECT city, COUNT(ts) AS n FROM sales /*+ OPTIONS('dead-letter.table' = 'dead') */ GROUP BY city;\n",
    );
    let table = "| city | n |\n| ---- | - |\n| Oslo | 1 |\n1 row";
    terminal.wait_for(table);
    add(&job, "1", "Oslo,no time\n");
    terminal
        .wait_until("a warning", |it| it.split_once(table).is_some_and(|it| it.1.contains("WARN")));
    terminal.press("C-c");
    assert!(answered(&terminal, table).split_once(table).unwrap().0.contains("no time"));
}
