//! The job's page: its files, which are in `web`, and the JSON that they ask for.
//! `web/types.d.ts` describes that JSON to the scripts.

mod drawing;
mod health;
mod history;
mod meters;
mod warnings;

use std::sync::Arc;

use hyper::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use hyper::{Response, Uri};
use mqflow_runtime::{RunningJob, shown};
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::time::MissedTickBehavior;

use self::drawing::Drawing;
use self::history::History;
pub use self::warnings::{WarningKeeper, keep_warnings};

/// Nothing inline, nothing from elsewhere, and no text that a script may turn into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";
const LONGEST_TEXT: usize = 2000;

macro_rules! files {
    ($($kind:literal: $($name:literal)+;)+) => {
        &[("/", "text/html", include_str!("web/index.html")),
          $($((concat!("/page/", $name), $kind, include_str!(concat!("web/", $name))),)+)+]
    };
}

/// Each one's path, type and text.
const FILES: &[(&str, &str, &str)] = files! {
    "image/svg+xml": "icon.svg";
    "text/css": "graph.css" "page.css";
    "text/javascript": "card.js" "details.js" "dom.js" "figures.js" "format.js" "graph.js"
        "layers.js" "layout.js" "main.js" "plot.js" "summary.js";
};

/// The only form in which a user's text reaches the page: free of secrets, and not endless.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Text(String);

impl Text {
    fn new(text: impl AsRef<str>) -> Self {
        let mut text = shown::line(text.as_ref());
        if let Some((end, _)) = text.char_indices().nth(LONGEST_TEXT) {
            text = format!("{}…", &text[..end]);
        }
        Self(text)
    }
}

pub struct Page {
    job: Arc<RunningJob>,
    /// Tells an open page that another process has taken the address.
    run: u32,
    drawing: Drawing,
    history: Mutex<History>,
}

impl Page {
    pub fn new(job: Arc<RunningJob>) -> Self {
        let drawing = Drawing::new(&job.plan);
        let history = Mutex::new(History::new(drawing.meters.len()));
        Self { job, run: fastrand::u32(..), drawing, history }
    }

    pub async fn keep_history(self: Arc<Self>) {
        let mut ticks = tokio::time::interval(history::INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            self.history.lock().sample(&self.drawing.meters, &self.job.metrics);
        }
    }

    /// None if the path is not the page's.
    pub fn respond(&self, uri: &Uri) -> Option<Response<String>> {
        let (kind, body) = match uri.path() {
            "/page/job.json" => ("application/json", self.job().to_string()),
            "/page/live.json" => {
                let from = uri.query().and_then(|it| it.strip_prefix("from=")?.parse().ok());
                ("application/json", self.live(from.unwrap_or(0)))
            }
            path => FILES.iter().find(|file| file.0 == path).map(|file| (file.1, file.2.into()))?,
        };
        let response = Response::builder()
            .header(CONTENT_TYPE, format!("{kind}; charset=utf-8"))
            .header(CONTENT_SECURITY_POLICY, POLICY)
            .header(X_CONTENT_TYPE_OPTIONS, "nosniff")
            .header(CACHE_CONTROL, "no-store");
        Some(response.body(body).expect("valid headers"))
    }

    /// What does not change.
    fn job(&self) -> Value {
        let (plan, history) = (&self.job.plan, self.history.lock());
        json!({
            "run": self.run,
            "name": Text::new(&plan.name),
            "replica": plan.sharing.replica.as_ref().map(Text::new),
            "version": env!("CARGO_PKG_VERSION"),
            "started": history.started,
            "samplesKept": history.capacity,
            "nodes": self.drawing.nodes,
        })
    }

    /// How the job is now, and the samples from the one of this number on.
    fn live(&self, from: u64) -> String {
        #[derive(Serialize)]
        struct Live<'a> {
            now: Value,
            samples: Vec<&'a history::Sample>,
        }
        let (metrics, drawing) = (&self.job.metrics, &self.drawing);
        let problems = health::problems(&self.job, drawing);
        let now = json!({
            "run": self.run,
            "phase": health::phase(&self.job, &problems),
            "stage": metrics.stage.get(),
            "checkpointAge": metrics.checkpoints().last_ended.elapsed().as_secs(),
            "problems": problems,
            "progress": health::progress(&self.job),
            "warnings": warnings::recent(),
            "meters": drawing.meters.map(metrics, meters::Metrics::breakdown),
        });
        let history = self.history.lock();
        serde_json::to_string(&Live { now, samples: history.from(from) }).expect("plain data")
    }
}
