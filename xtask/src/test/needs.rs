//! What the slow test programs need. Any other is short and needs no server.

/// Which of a program's tests need no server, and so run under `--quick`.
#[derive(Clone, Copy)]
pub enum Quick {
    /// All whose names hold none of these.
    Except(&'static [&'static str]),
    /// Those whose names start with one of these.
    Only(&'static [&'static str]),
}

pub struct Needs {
    /// More for tests that mostly wait, fewer for those that keep a core busy.
    pub threads: usize,
    pub quick: Quick,
}

const USUAL: Quick = Quick::Except(&["with_servers::"]);
const NONE: Quick = Quick::Only(&[]);

/// By the name that `--test` takes. They start in this order, so the longest comes first.
const SLOW: &[(&str, usize, Quick)] = &[
    ("rocketmq", 3, Quick::Only(&["options::"])),
    (
        "kafka",
        2,
        Quick::Only(&[
            "options::",
            "upserts::options::",
            "logins::options::",
            "shared_state::planning::",
            "embedded::",
            "plugin_lookup::",
        ]),
    ),
    ("jdbc", 2, Quick::Only(&["options::"])),
    ("proof", 2, NONE),
    ("cmq", 4, Quick::Except(&["interop::"])),
    ("mqtt", 2, Quick::Only(&["options::", "scripted::"])),
    ("containers", 2, USUAL),
    ("cli", 3, USUAL),
    ("workbench", 3, USUAL),
    ("plugin_author", 2, USUAL),
    ("plugins", 2, USUAL),
    ("outside_plugins", 2, Quick::Except(&["redis"])),
    ("rocketmq_peer", 2, NONE),
    ("released", 2, Quick::Only(&["builtin::", "operators::", "windows::", "queues::a_cmq_job"])),
    ("chart", 2, NONE),
    ("kafka_peer", 2, NONE),
    ("conformance", 2, USUAL),
    ("registry", 2, USUAL),
    ("avro", 2, NONE),
    ("flink_formats", 2, NONE),
    ("mqtt_peer", 2, NONE),
    ("objects", 2, NONE),
];

pub fn of(program: &str) -> Needs {
    let (_, threads, quick) = SLOW.get(rank(program)).copied().unwrap_or(("", 2, USUAL));
    Needs { threads, quick }
}

/// A program's place in the order of starting.
pub fn rank(program: &str) -> usize {
    SLOW.iter().position(|(name, ..)| *name == program).unwrap_or(SLOW.len())
}
