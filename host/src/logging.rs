//! Log lines on stderr.

use std::fmt;
use std::io::{self, IsTerminal, Write};
use std::sync::OnceLock;
use std::sync::mpsc::SyncSender;

use indicatif::MultiProgress;
use parking_lot::Mutex;
use serde_json::json;
use tracing::Event;
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::subscriber::set_global_default;
use tracing_subscriber::fmt::format::{Writer, debug_fn};
use tracing_subscriber::fmt::time::{FormatTime, SystemTime};
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::registry::LookupSpan;

use crate::observe::WarningKeeper;
use mqflow_runtime::shown;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

static LIVE_DISPLAY: OnceLock<MultiProgress> = OnceLock::new();
static DIVERSION: Mutex<Option<SyncSender<Vec<u8>>>> = Mutex::new(None);

pub fn init(level: LevelFilter, format: LogFormat) {
    let logger = tracing_subscriber::fmt()
        .with_max_level(level)
        .with_target(false)
        .log_internal_errors(false)
        .with_writer(|| Stderr);
    // `init` would add the SQL parser's log, which quotes strings before any is known as a secret.
    let installed = match format {
        LogFormat::Json => {
            set_global_default(logger.event_format(JsonLine).finish().with(WarningKeeper))
        }
        LogFormat::Text => {
            let fields =
                debug_fn(|line, _, value| line.write_str(&shown::line(&format!("{value:?}"))));
            let logger = logger.with_ansi(use_colour()).fmt_fields(fields);
            set_global_default(logger.finish().with(WarningKeeper))
        }
    };
    installed.expect("the only logger");
    std::panic::set_hook(Box::new(|panic| tracing::error!("a thread {panic}")));
    if format == LogFormat::Text && level >= LevelFilter::INFO && io::stderr().is_terminal() {
        LIVE_DISPLAY.get_or_init(MultiProgress::new);
    }
}

/// The lines that stay below the log, if a person is watching it.
pub fn live_display() -> Option<&'static MultiProgress> {
    LIVE_DISPLAY.get()
}

/// Sends the lines there in place of stderr, until it is called with none.
pub fn divert(to: Option<SyncSender<Vec<u8>>>) {
    *DIVERSION.lock() = to;
}

pub fn use_colour() -> bool {
    io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none()
}

/// An object with the time, the level and the event's fields.
struct JsonLine;

impl<S, N> FormatEvent<S, N> for JsonLine
where
    S: tracing::Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        _: &FmtContext<'_, S, N>,
        mut line: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let mut timestamp = String::new();
        SystemTime.format_time(&mut Writer::new(&mut timestamp))?;
        let mut object =
            json!({ "timestamp": timestamp, "level": event.metadata().level().as_str() });
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            object[field.name()] = shown::lines(&format!("{value:?}"), "").into();
        });
        writeln!(line, "{object}")
    }
}

/// Keeps the status lines below the log.
struct Stderr;

impl Write for Stderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if let Some(diversion) = &*DIVERSION.lock() {
            // A line is lost rather than hold up the job.
            let _ = diversion.try_send(line.to_vec());
            return Ok(line.len());
        }
        let write = || io::stderr().write_all(line);
        live_display().map_or_else(write, |display| display.suspend(write))?;
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}
