//! A headless Chromium, driven over WebDriver.

use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use reqwest::blocking::Client;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Running, TIMEOUT, holds_within, or_fail, tools, wait_until};

/// The browser calls nobody by itself, and can find no host by name.
const FLAGS: [&str; 11] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--remote-debugging-pipe",
];
const STARTED: &str = "started successfully on port ";

/// One window with a new, empty profile. Both go on drop.
pub struct Browser {
    client: Client,
    /// The session's.
    url: String,
    _driver: Running,
}

impl Browser {
    pub const TAB: char = '\u{E004}';
    pub const ENTER: char = '\u{E007}';

    pub fn start() -> Self {
        let folder = Arc::new(or_fail(TempDir::with_prefix("mqflow-browser-")));
        let mut flags = Vec::from(FLAGS);
        // Chromium has no sandbox for root, and wants to be told so.
        if or_fail(folder.path().metadata()).uid() == 0 {
            flags.push("--no-sandbox");
        }
        // The driver picks a port for IPv6, and gives up if that one is taken for IPv4.
        let started = (0..5).find_map(|_| start_driver(&folder));
        let (driver, port) = started.expect("chromedriver ends as soon as it starts");
        let client = or_fail(Client::builder().no_proxy().timeout(TIMEOUT * 3).build());
        let mut browser =
            Self { client, url: format!("http://127.0.0.1:{port}/session"), _driver: driver };
        let binary = tools::command("chromium").get_program().to_string_lossy().into_owned();
        let wanted = json!({
            "goog:chromeOptions": { "binary": binary, "args": flags },
            "goog:loggingPrefs": { "browser": "ALL", "performance": "ALL" },
        });
        let session = browser.post("", json!({ "capabilities": { "alwaysMatch": wanted } }));
        browser.url += &format!("/{}", session["sessionId"].as_str().expect("a session's id"));
        browser.resize(1400, 900);
        browser
    }

    /// Forgets what earlier pages logged and requested.
    pub fn open(&self, url: &str) {
        self.post("/url", json!({ "url": "about:blank" }));
        self.complaints();
        self.requests();
        self.post("/url", json!({ "url": url }));
    }

    pub fn resize(&self, width: u32, height: u32) {
        self.post("/window/rect", json!({ "width": width, "height": height }));
    }

    /// Runs the body of a function in the page.
    pub fn evaluate(&self, script: &str, arguments: &[&str]) -> Value {
        self.post("/execute/sync", json!({ "script": script, "args": arguments }))
    }

    /// The text of each element that matches a CSS selector, as it is rendered.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let script = "return [...document.querySelectorAll(arguments[0])].map(it => it.innerText)";
        or_fail(serde_json::from_value(self.evaluate(script, &[selector])))
    }

    /// Waits for a matching element that shows `text`, and returns all that it shows.
    #[track_caller]
    pub fn wait_for(&self, selector: &str, text: &str) -> String {
        let mut found = None;
        holds_within(TIMEOUT, || {
            found = self.texts(selector).into_iter().find(|shown| shown.contains(text));
            found.is_some()
        });
        let Some(found) = found else {
            let (page, console) = (self.texts("body").concat(), self.complaints());
            panic!("no `{selector}` shows {text:?} in:\n{page}\n{console:?}");
        };
        found
    }

    pub fn press(&self, key: char) {
        let actions = ["keyDown", "keyUp"].map(|kind| json!({ "type": kind, "value": key }));
        let keyboard = json!({ "type": "key", "id": "keyboard", "actions": actions });
        self.post("/actions", json!({ "actions": [keyboard] }));
    }

    /// The console's warnings and errors since the last call.
    pub fn complaints(&self) -> Vec<String> {
        let is_complaint = |it: &Value| it["level"] == "SEVERE" || it["level"] == "WARNING";
        self.log("browser").into_iter().filter(is_complaint).map(|it| it.to_string()).collect()
    }

    /// The URLs that the page has asked for since the last call.
    pub fn requests(&self) -> Vec<String> {
        let url = |entry: Value| {
            let event: Value = serde_json::from_str(entry["message"].as_str()?).ok()?;
            Some(event["message"]["params"]["request"]["url"].as_str()?.to_owned())
        };
        self.log("performance").into_iter().filter_map(url).collect()
    }

    fn log(&self, kind: &str) -> Vec<Value> {
        or_fail(serde_json::from_value(self.post("/se/log", json!({ "type": kind }))))
    }

    fn post(&self, path: &str, body: Value) -> Value {
        let request = self.client.post(format!("{}{path}", self.url));
        let response = or_fail(request.body(body.to_string()).send());
        let (status, text) = (response.status(), or_fail(response.text()));
        assert!(status.is_success(), "the browser refused {path} {body}: {text}");
        or_fail(serde_json::from_str::<Value>(&text))["value"].take()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.client.delete(&self.url).send();
    }
}

fn start_driver(folder: &Arc<TempDir>) -> Option<(Running, u16)> {
    let mut command = tools::command("chromedriver");
    for name in ["XDG_CONFIG_HOME", "XDG_CACHE_HOME"] {
        command.env(name, folder.path());
    }
    let driver = Running::spawn(command.arg("--port=0"), folder.clone(), TIMEOUT);
    let port = || driver.stdout().split_once(STARTED)?.1.split_once('.')?.0.parse().ok();
    wait_until("chromedriver listens", || port().is_some() || !driver.is_running());
    let port = port()?;
    Some((driver, port))
}
