//! A plugin's author at work in an empty folder outside the checkout.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

struct Author(TempDir);

impl Author {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The exit status, and all output.
    fn types(&self, commands: &str) -> (Option<i32>, String) {
        let program_folder = Path::new(env!("CARGO_BIN_EXE_mqflow")).parent().unwrap();
        let output = Command::new("sh")
            .args(["-ec", &format!("exec 2>&1\n{commands}")])
            .current_dir(self.0.path())
            .env("PATH", format!("{}:{}", program_folder.display(), env::var("PATH").unwrap()))
            .env("XDG_DATA_HOME", self.path("data"))
            .env("XDG_STATE_HOME", self.path("state"))
            // As for all that tests build, so that dependencies compile once.
            .env("CARGO_TARGET_DIR", program_folder.with_file_name("outside-plugins"))
            .env("CARGO_PROFILE_DEV_DEBUG", "false")
            // Building the workspace has downloaded all that the SDK needs.
            .env("CARGO_NET_OFFLINE", "true")
            .env_remove("MQFLOW_PLUGINS_DIR")
            .output()
            .unwrap();
        (output.status.code(), String::from_utf8_lossy(&output.stdout).into_owned())
    }

    #[track_caller]
    fn sees(&self, commands: &str, status: i32, expected: &str) {
        let (actual, output) = self.types(commands);
        assert!(actual == Some(status) && output.contains(expected), "{actual:?}\n{output}");
    }

    /// Types the guide's commands, saves its files, and sees each of the outputs that it shows.
    #[track_caller]
    fn follows(&self, guide: &str, outputs: usize) -> String {
        let (mut commands, mut shown) = (String::new(), Vec::new());
        for block in guide.split("```").skip(1).step_by(2) {
            let (label, body) = block.split_once('\n').unwrap();
            match (label, label.split_once(" file=")) {
                ("sh", _) => commands += body,
                ("text", _) => shown.push(body),
                (_, Some((_, file))) => commands += &format!("cat > {file} <<'END'\n{body}END\n"),
                _ => {}
            }
        }
        assert_eq!(shown.len(), outputs);
        let (status, output) = self.types(&commands);
        // A job's log comes between the rows of its statements.
        let lines = output.lines().filter(|line| !line.contains(" INFO "));
        let output: String = lines.map(|line| format!("{line}\n")).collect();
        let shows_all = shown.iter().all(|text| output.contains(text));
        assert!(status == Some(0) && shows_all && !output.contains("warning"), "{output}");
        output
    }
}

#[test]
fn the_guide_leads_from_an_empty_folder_to_running_jobs_of_bytes_and_rows() {
    let author = Author::new();
    let output = author.follows(include_str!("../../docs/writing-a-plugin.md"), 2);
    assert!(output.contains("10 rows of 5 columns") && !output.contains("\nskip"), "{output}");
    assert!(author.path("data/mqflow/plugins/libmqflow_connector_journal.so").is_file());
    author.sees("mqflow plugins list | grep ^shelf", 0, "source, sink, lookup");
    author.sees("mqflow plugins describe shelf", 0, "A join can look it up");
}

#[test]
fn the_guide_leads_from_a_java_class_to_a_running_job() {
    let author = Author::new();
    author.follows(include_str!("../../docs/writing-a-function.md"), 3);
    author.sees("mqflow plugins list | grep ^com.acme.HideUser", 0, "scalar");
    author.sees("mqflow plugins describe com.acme.Hideuser", 2, "mean 'com.acme.HideUser'?");
    let twin = "cp data/mqflow/plugins/*.so twin.so && mqflow plugins install twin.so";
    author.sees(twin, 2, "there is already a function com.acme.HideUser");
    let test = "mqflow plugins test twin.so --option a=b";
    author.sees(test, 2, "the library has no connector");
}

#[test]
fn the_functions_of_a_new_crate_pass_their_test_until_one_panics() {
    let author = Author::new();
    let test =
        "cargo build && mqflow plugins test $CARGO_TARGET_DIR/debug/libmqflow_function_own.so";
    let (status, output) =
        author.types(&format!("mqflow plugins new own --kind function && cd own && {test}"));
    assert_eq!((status, output.matches("\nok  ").count()), (Some(0), 12), "{output}");
    assert!(!output.contains("warning"), "{output}");
    author.sees(
        &format!("cd own && sed -i 's/unwrap_or_default/unwrap/' src/lib.rs && {test}"),
        1,
        "the row (NULL): the plugin panicked at src/lib.rs",
    );
}

#[test]
fn a_plugin_installs_from_git_and_only_a_sound_library_replaces_it() {
    let author = Author::new();
    let sdk = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("connector-api");
    std::os::unix::fs::symlink(sdk, author.path("the sdk")).unwrap();
    author.sees(
        "mqflow plugins new my-log --sdk-path 'the sdk'
         mv my-log 'a; $b' && cd 'a; $b' && test ! -e sdk
         git init -q && git add . && git -c user.name=a -c user.email=a@b commit -qm first
         mqflow --plugins-dir ../mine plugins install --debug \"file://$PWD\"",
        0,
        "Installed my-log: ../mine/libmqflow_connector_my_log.so",
    );
    let install = |file: &str| format!("mqflow --plugins-dir mine plugins install {file}");
    let file = "libmqflow_connector_my_log.so";
    fs::copy(author.path("mine").join(file), author.path(file)).unwrap();
    author.sees(&install(file), 0, "Installed my-log");
    fs::rename(author.path(file), author.path("twin.so")).unwrap();
    author.sees(&install("twin.so"), 2, "there is already a connector my-log");
    fs::write(author.path(file), "text").unwrap();
    author.sees(&install(file), 2, "not a loadable library");
    author.sees("mqflow --plugins-dir mine plugins list", 0, "my-log");
    assert_eq!(fs::read_dir(author.path("mine")).unwrap().count(), 1);
}

#[test]
fn wrong_calls_are_refused_and_leave_nothing_behind() {
    let author = Author::new();
    for (arguments, status, expected) in [
        ("new ../up", 2, "cannot name a connector"),
        ("new ../up --kind function", 2, "cannot name a crate"),
        ("new fine --kind table", 2, "connector, rows, function"),
        ("new print", 2, "is taken"),
        ("new fine --sdk-path .", 2, "there is no SDK"),
        ("install absent.so", 2, "there is no file or folder absent.so"),
        ("install .", 2, "there is no plugin in ."),
        ("install --git=--help", 1, "`git clone` failed"),
    ] {
        author.sees(&format!("mqflow plugins {arguments}"), status, expected);
    }
    assert_eq!(fs::read_dir(author.path(".")).unwrap().count(), 0);
    author.sees("mkdir mine && mqflow plugins new mine", 2, "cannot create the folder mine");
}

#[test]
fn a_missing_connector_names_the_command_that_installs_it() {
    let commands = "mqflow plugins new journal && mqflow check journal/job.sql";
    Author::new().sees(commands, 2, "`mqflow plugins install --git URL`");
}
