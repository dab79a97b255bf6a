//! Hosts and plugins of different minor versions work together. The newer SDK is made here, by
//! growing a copy of this one in each way that `abi` allows, and it prints what its additions return.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::compile::{self, Patch, SDK, VERSION};
use crate::support::ALPHA;

const LAYOUT: &str = "src/abi/layout.rs";
const EXPORT: &str = "src/abi/export.rs";
const PROXY: &str = "src/abi/proxy.rs";

const MODULE_FIELD: [Patch; 4] = [
    Patch {
        file: LAYOUT,
        anchor: "RResult<EndpointBox, RString>,\n}",
        replacement: "RResult<EndpointBox, RString>,\n pub added: extern \"C\" fn() -> u32,\n}",
    },
    Patch { file: EXPORT, anchor: "Module { call, open", replacement: "$0, added" },
    Patch {
        file: EXPORT,
        anchor: "struct RemoteHost(HostBox);",
        replacement: "$0 extern \"C\" fn added() -> u32 { 1 }",
    },
    Patch {
        file: PROXY,
        anchor: "let descriptors:",
        replacement: r#"println!("added field: {:?}", module.added().map(|added| added())); $0"#,
    },
];

const ENDPOINT_METHOD: [Patch; 3] = [
    Patch {
        file: LAYOUT,
        anchor: "unsupported()\n    }",
        replacement: "$0 fn added(&self) -> bool { false }",
    },
    Patch {
        file: EXPORT,
        anchor: "impl RawEndpoint for Endpoint {",
        replacement: "$0 fn added(&self) -> bool { true }",
    },
    Patch {
        file: PROXY,
        anchor: "read_reply(&self.0.write(batch))",
        replacement: r#"println!("added endpoint method: {}", self.0.added()); $0"#,
    },
];

const HOST_METHOD: [Patch; 3] = [
    Patch {
        file: LAYOUT,
        anchor: "fn is_cancelled(&self) -> bool;\n}",
        replacement: "fn is_cancelled(&self) -> bool;\n fn added(&self) -> bool { false }\n}",
    },
    Patch {
        file: PROXY,
        anchor: "impl RawHost for LocalHost {",
        replacement: "$0 fn added(&self) -> bool { true }",
    },
    Patch {
        file: EXPORT,
        anchor: "fn is_cancelled(&self) -> bool {",
        replacement: r#"$0 self.notify(Event::Info(format!("added host method: {}", self.0.added())));"#,
    },
];

static NEWER_VERSION: LazyLock<String> = LazyLock::new(|| {
    let minor: u32 = env!("CARGO_PKG_VERSION_MINOR").parse().unwrap();
    format!("{}.{}.0", env!("CARGO_PKG_VERSION_MAJOR"), minor + 1)
});

static NEWER_SDK: LazyLock<PathBuf> = LazyLock::new(|| {
    let patches = MODULE_FIELD.into_iter().chain(ENDPOINT_METHOD).chain(HOST_METHOD);
    compile::edited_sdk("next-minor", &NEWER_VERSION, &patches.collect::<Vec<_>>())
});

static NEWER_PLUGIN: LazyLock<PathBuf> =
    LazyLock::new(|| compile::plugin("newer", &NEWER_SDK, &[]));

/// A plugin, and what the loader prints about it.
struct Case<'a> {
    path: &'a Path,
    name: &'a str,
    version: &'a str,
    additions: &'a [&'a str],
}

/// Runs both plugins in one process, in both orders, as abi_stable remembers the layouts it has seen.
fn assert_runs(loader: &Path, older: &Case<'_>, newer: &Case<'_>) {
    for cases in [[older, newer], [newer, older]] {
        let output = Command::new(loader).args(cases.map(|case| case.path)).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let printed = String::from_utf8(output.stdout).unwrap();
        let (additions, work): (Vec<_>, Vec<_>) =
            printed.lines().partition(|line| line.starts_with("added "));
        let expected_work = cases.map(|Case { name, version, .. }| {
            [
                format!("{name} {version}"),
                format!("{name}, offset 7: Some({name:?}) None []"),
                format!("{name}, offset 8: Some(\"\") None []"),
                format!("{name}, offset 9: None Some([255, 0]) []"),
                format!("{name} committed 1"),
            ]
        });
        assert_eq!(work, expected_work.concat());
        assert_eq!(additions, cases.map(|case| case.additions).concat());
    }
}

fn older_plugin<'a>(additions: &'a [&'a str]) -> Case<'a> {
    Case { path: &ALPHA, name: "alpha", version: VERSION, additions }
}

fn newer_plugin<'a>(additions: &'a [&'a str]) -> Case<'a> {
    Case { path: &NEWER_PLUGIN, name: "newer", version: &NEWER_VERSION, additions }
}

#[test]
fn a_newer_host_runs_an_older_plugin_with_defaults_for_what_it_lacks() {
    assert_runs(
        &compile::loader("newer_host", &NEWER_SDK),
        &older_plugin(&["added field: None", "added endpoint method: false"]),
        &newer_plugin(&[
            "added field: Some(1)",
            "added endpoint method: true",
            "added host method: true",
        ]),
    );
}

#[test]
fn an_older_host_runs_a_newer_plugin_with_defaults_for_what_it_lacks() {
    assert_runs(
        &compile::loader("older_host", Path::new(SDK)),
        &older_plugin(&[]),
        &newer_plugin(&["added host method: false"]),
    );
}
