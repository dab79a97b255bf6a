//! Waits for a request, tries it again, and tells what its failure means.

use std::error::Error as StdError;
use std::sync::LazyLock;
use std::time::Duration;
use std::{io, iter, thread};

use mqflow_connector_api::{Error, Result};
use object_store::client::{HttpError, HttpErrorKind};
use tokio::runtime::{Builder, Runtime};

/// Enough for a closed connection or a busy moment. An outage is for the caller to wait out.
const PAUSES: [Duration; 3] =
    [Duration::ZERO, Duration::from_millis(100), Duration::from_millis(400)];
const PASSING_CODES: [&str; 4] =
    ["InternalError", "RequestTimeout", "ServiceUnavailable", "SlowDown"];

/// Its thread only moves bytes: requests are signed on their callers' threads.
static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
    Builder::new_multi_thread().worker_threads(1).thread_name("s3").enable_all().build()
});

/// Why a request did not succeed.
pub enum Fault {
    /// There is no such object or upload, or it is not as the request's condition says.
    Unmet(Error),
    Other(Error),
}

impl From<Fault> for Error {
    fn from((Fault::Unmet(error) | Fault::Other(error)): Fault) -> Self {
        error
    }
}

/// `None` for an object that is absent, or is not as the request's condition says.
pub fn if_met<T>(result: Result<T, Fault>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(Fault::Unmet(_)) => Ok(None),
        Err(Fault::Other(error)) => Err(error),
    }
}

/// A request for `url`. An error says "cannot `verb` `url`".
pub fn call<T, F: Future<Output = object_store::Result<T>>>(
    verb: &str,
    url: &str,
    mut request: impl FnMut() -> F,
) -> Result<T, Fault> {
    let mut pauses = PAUSES.into_iter();
    loop {
        let result = wait_for(request()).map_err(Fault::Other)?;
        match (
            result.map_err(|cause| fault(&format!("cannot {verb} {url}"), &cause)),
            pauses.next(),
        ) {
            (Err(Fault::Other(error)), Some(pause)) if error.is_retryable() => thread::sleep(pause),
            (result, _) => return result,
        }
    }
}

pub fn wait_for<T>(future: impl Future<Output = T>) -> Result<T> {
    match &*RUNTIME {
        Ok(runtime) => Ok(runtime.block_on(future)),
        Err(cause) => Err(Error::fatal(format_args!("cannot start a thread for S3: {cause}"))),
    }
}

pub fn fault(action: &str, error: &object_store::Error) -> Fault {
    let causes = || iter::successors(Some(error as &dyn StdError), |&cause| cause.source());
    let deepest = causes().last().map(ToString::to_string).unwrap_or_default();
    let fault = match causes().find_map(|cause| cause.downcast_ref::<HttpError>()) {
        Some(http) if http.kind() == HttpErrorKind::InvalidRequest => {
            Fault::Other(Error::configuration(deepest))
        }
        Some(_) => Fault::Other(Error::retryable(deepest)),
        None => of_reply(&deepest),
    };
    match fault {
        Fault::Unmet(error) => Fault::Unmet(error.at(action)),
        Fault::Other(error) => Fault::Other(error.at(action)),
    }
}

/// The library gives a reply only as text. Its body can quote the keys, so only its code is shown.
fn of_reply(text: &str) -> Fault {
    const REGION: &str = "name the bucket's region in 's3.region' or AWS_REGION";
    if text.starts_with("Received redirect") {
        return Fault::Other(Error::configuration("the bucket is elsewhere").with_help(REGION));
    } else if !text.starts_with("Server returned") {
        return Fault::Other(Error::fatal(text));
    }
    let after = |start: &str| text.split_once(start).map_or("", |(_, rest)| rest);
    let status: u16 = after("status code: ").get(..3).and_then(|it| it.parse().ok()).unwrap_or(200);
    let code = after("<Code>").split(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or("");
    let answer = format!("the server answered {status} {code}");
    let answer = answer.trim_end();
    let refusal = |help| Error::configuration(answer).with_help(help);
    Fault::Other(match (status, code) {
        (_, "NoSuchBucket") => refusal("create the bucket, or correct its name"),
        (404 | 412, _) => return Fault::Unmet(Error::fatal(answer)),
        (300..=399, _) | (_, "AuthorizationHeaderMalformed") => refusal(REGION),
        (_, "RequestTimeTooSkewed") => {
            Error::retryable(answer).with_help("set this machine's clock")
        }
        (401 | 403, _) | (_, "ExpiredToken" | "InvalidToken") => {
            refusal("check the keys, and that they may list, read, write and delete there")
        }
        (501, _) => refusal("use a server that has this request, and conditional writes for state"),
        (408 | 409 | 429 | 500.., _) => Error::retryable(answer),
        _ if PASSING_CODES.contains(&code) => Error::retryable(answer),
        _ => Error::fatal(answer),
    })
}

#[cfg(test)]
mod tests {
    use mqflow_connector_api::ErrorKind::{Configuration, Fatal, Retryable};

    use super::*;

    #[test]
    fn a_reply_is_sorted_by_its_status_and_code_and_its_body_is_not_shown() {
        for (status, code, kind) in [
            (503, "SlowDown", Retryable),
            (400, "RequestTimeout", Retryable),
            (409, "ConditionalRequestConflict", Retryable),
            (403, "SignatureDoesNotMatch", Configuration),
            (404, "NoSuchBucket", Configuration),
            (501, "NotImplemented", Configuration),
            (400, "EntityTooSmall", Fatal),
        ] {
            let body = format!("<Error><Code>{code}</Code><Token>hunter2</Token></Error>");
            let text = format!("Server returned non-2xx status code: {status} Words: {body}");
            let Fault::Other(error) = of_reply(&text) else { panic!("{text}") };
            assert_eq!(error.kind, kind);
            assert_eq!(error.message, format!("the server answered {status} {code}"));
        }
    }
}
