//! Headless Chromium, driven through ChromeDriver.

use std::os::unix::fs::MetadataExt;
use std::process::{Child, Command, Stdio};

use fantoccini::actions::{InputSource, KeyAction, KeyActions};
use fantoccini::{ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use serde_json::{Value, json};

use super::{eventually, text, wait_until};

pub(crate) struct Chromium {
    driver: Child,
    client: fantoccini::Client,
    runtime: tokio::runtime::Runtime,
    _folder: tempfile::TempDir,
}

impl Chromium {
    pub(crate) const ENTER: char = '\u{e007}';
    pub(crate) const ESCAPE: char = '\u{e00c}';

    pub(crate) fn start() -> Self {
        let folder = tempfile::TempDir::new().unwrap();
        let log = folder.path().join("driver.log");
        let mut driver = Command::new("chromedriver");
        driver
            .arg("--port=0")
            .env("TMPDIR", folder.path())
            .stdout(std::fs::File::create(&log).unwrap())
            .stderr(Stdio::null());
        let driver = driver.spawn().expect("chromedriver runs; scripts/test installs it");
        let port = eventually("ChromeDriver starts", || {
            std::fs::read_to_string(&log)
                .ok()?
                .split("successfully on port ")
                .nth(1)?
                .split_once('.')?
                .0
                .parse::<u16>()
                .ok()
        });
        let mut arguments = vec![
            "--headless",
            "--disable-gpu",
            "--disable-background-networking",
            "--disable-component-update",
            "--window-size=1400,900",
        ];
        // Chromium's sandbox does not run as root.
        arguments.extend((folder.path().metadata().unwrap().uid() == 0).then_some("--no-sandbox"));
        let mut builder = ClientBuilder::new(HttpConnector::new());
        builder.capabilities(
            [("goog:chromeOptions".into(), json!({ "args": arguments }))].into_iter().collect(),
        );
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let client = runtime.block_on(builder.connect(&format!("http://127.0.0.1:{port}"))).unwrap();
        Self { driver, client, runtime, _folder: folder }
    }

    pub(crate) fn open(&self, url: &str) {
        self.runtime.block_on(self.client.goto(url)).unwrap();
    }

    /// Null while a page is loading.
    pub(crate) fn evaluate(&self, expression: &str) -> Value {
        let script = format!("return document.readyState === 'complete' ? {expression} : null");
        self.runtime.block_on(self.client.execute(&script, Vec::new())).unwrap_or_default()
    }

    /// The page's text with single spaces, once it has loaded.
    fn shown(&self) -> Option<String> {
        Some(
            self.evaluate("document.body.innerText")
                .as_str()?
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" "),
        )
    }

    /// Waits for the page to show this, however it is spaced.
    #[track_caller]
    pub(crate) fn sees(&self, words: &str) {
        wait_until(&format!("the page shows {words:?}"), || {
            self.shown().is_some_and(|shown| shown.contains(words))
        });
    }

    #[track_caller]
    pub(crate) fn lacks(&self, words: &str) {
        assert!(!eventually("the page has loaded", || self.shown()).contains(words), "{words:?} is shown");
    }

    /// Into a field, without sending its form.
    pub(crate) fn fill(&self, selector: &str, words: &str) {
        self.runtime
            .block_on(async { self.client.find(Locator::Css(selector)).await?.send_keys(words).await })
            .unwrap();
    }

    pub(crate) fn value_of(&self, selector: &str) -> String {
        eventually("the field is there", || {
            self.evaluate(&format!("document.querySelector({selector:?})?.value")).as_str().map(String::from)
        })
    }

    /// Opens a tab, and turns to it. The function that it gives turns back.
    pub(crate) fn new_tab(&self) -> impl FnOnce() {
        let former = self.runtime.block_on(async {
            let former = self.client.window().await?;
            self.client.switch_to_window(self.client.new_window(true).await?.handle).await.map(|()| former)
        });
        || self.runtime.block_on(self.client.switch_to_window(former.unwrap())).unwrap()
    }

    pub(crate) fn reload(&self) {
        self.runtime.block_on(self.client.refresh()).unwrap();
    }

    pub(crate) fn cookie(&self, name: &str) -> String {
        format!("{name}={}", self.runtime.block_on(self.client.get_named_cookie(name)).unwrap().value())
    }

    pub(crate) fn resize(&self, width: u32, height: u32) {
        self.runtime.block_on(self.client.set_window_size(width, height)).unwrap();
    }

    /// Types into whatever has the focus.
    pub(crate) fn press(&self, keys: impl ToString) {
        let mut actions = KeyActions::new("keyboard".into());
        for value in keys.to_string().chars() {
            actions = actions.then(KeyAction::Down { value }).then(KeyAction::Up { value });
        }
        self.runtime.block_on(self.client.perform_actions(actions)).unwrap();
    }

    /// Those of the page's host, whatever their port.
    pub(crate) fn forget_cookies(&self) {
        self.runtime.block_on(self.client.delete_all_cookies()).unwrap();
    }

    pub(crate) fn click(&self, selector: &str) {
        self.runtime
            .block_on(async { self.client.find(Locator::Css(selector)).await?.click().await })
            .unwrap();
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The page showed:\n{}", text(&self.evaluate("document.body.innerText")));
        }
        self.runtime.block_on(self.client.clone().close()).ok();
        self.driver.kill().ok();
        self.driver.wait().ok();
    }
}
