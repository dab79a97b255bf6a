use std::os::unix::fs::PermissionsExt;

use mqflow_testkit::Job;

use super::super::THREE;
use super::{answered, clear, open};

const SIZE: (usize, usize) = (140, 50);

#[test]
fn a_statement_takes_several_lines_and_a_failed_one_changes_nothing() {
    let terminal = open(&Job::new(THREE), SIZE);
    terminal.type_text("SELECT UPPER('a;\n");
    terminal.wait_for("goes on until");
    terminal.type_text("b') AS x -- ;\nFROM three WHERE n = 1;\n");
    answered(&terminal, r"| A;\nB |");

    terminal.type_text("CREATE VIEW v AS\nSELECT m FROM three; SELECT 40 + 2;\n");
    assert!(!answered(&terminal, "--> <input>:2:8").contains("42"));
    terminal.type_text("CREATE VIEW v AS SELECT n * 111 AS m FROM three;\nSELECT * FROM v;\n");
    answered(&terminal, "| 333 |");

    terminal.type_text("DROP VIEW v");
    terminal.wait_for("DROP VIEW v");
    terminal.press("C-c");
    answered(&terminal, "DROP VIEW v");
    terminal.type_text("SHOW VIEWS;\nhelp\n");
    assert_eq!(answered(&terminal, "Ctrl-R").matches("| v  ").count(), 1);
    terminal.press("C-d");
    terminal.wait_for_exit(0);
}

#[test]
fn a_pasted_script_runs_with_or_without_the_marks_of_a_paste() {
    let script = "CREATE TEMPORARY TABLE p (n INT)\n\tWITH ('connector' = 'print');
EXECUTE STATEMENT SET BEGIN\n\tINSERT INTO p VALUES (20 + 1);\n\tINSERT INTO p VALUES (20 + 2);\nEND;
DROP TEMPORARY TABLE p;\nSELECT 30 + 3;\n";
    let terminal = open(&Job::new(""), SIZE);
    terminal.paste(script);
    terminal.press("Enter");
    let with_marks = answered(&terminal, " 33 |");
    clear(&terminal);
    terminal.type_text(script);
    for screen in [with_marks, answered(&terminal, " 33 |")] {
        assert!(screen.contains("+I[21]") && screen.contains("+I[22]"), "{screen}");
    }
}

#[test]
fn tab_completes_keywords_names_and_options() {
    let terminal = open(&Job::new(THREE), SIZE);
    terminal.type_text(
        "CREATE TABLE k (amount INT) WITH ('connec\t = 'files\t, 'pat\t = 'in', 'form\t",
    );
    terminal.wait_for("('connector' = 'filesystem', 'path' = 'in', 'format'");
    terminal.type_text(" = '\t\t");
    terminal.wait_for("'canal-json'");
    terminal.type_text("cs\t);\n");
    answered(&terminal, "'csv');\nOK");
    terminal.type_text("SELE\t amo\t, CHAR_L\t('a') FROM th\t");
    terminal.wait_for("SELECT amount, CHAR_LENGTH('a') FROM three");
}

#[test]
fn the_history_outlives_the_shell_and_holds_no_secret() {
    let job = Job::new("");
    let first = open(&job, SIZE);
    first.type_text("SET 's3.secret-key' = 'hunter-two';\nSELECT 40\n+ 2;\nQUIT\n");
    first.wait_for_exit(0);
    let file = job.dir().join(".data/mqflow/history");
    let saved = std::fs::read_to_string(&file).unwrap();
    assert!(saved.contains("'s3.secret-key' = '***';") && !saved.contains("hunter"), "{saved}");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let second = open(&job, SIZE);
    ["Up", "Up", "Enter"].into_iter().for_each(|key| second.press(key));
    answered(&second, " 42 |");
}
