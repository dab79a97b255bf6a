//! Answers `/metrics`, `/healthz` and `/readyz`, and serves the job's page.

use std::convert::Infallible;
use std::future::ready;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use hyper::header::{ALLOW, CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Response, StatusCode, Uri};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tracing::debug;

use super::page::Page;
use super::prometheus;
use mqflow_runtime::RunningJob;

const PLAIN_TEXT: &str = "text/plain; charset=utf-8";
/// A failure to accept, such as for lack of file descriptors, would otherwise repeat at once.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Serves on a thread of its own until the process ends. Returns the address that it got.
pub fn serve(address: &str, job: Arc<RunningJob>) -> io::Result<SocketAddr> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let listener = runtime.block_on(TcpListener::bind(address))?;
    let bound = listener.local_addr()?;
    let thread = std::thread::Builder::new().name("metrics".into());
    thread.spawn(move || runtime.block_on(accept(listener, job)))?;
    Ok(bound)
}

async fn accept(listener: TcpListener, job: Arc<RunningJob>) {
    let page = Arc::new(Page::new(job.clone()));
    tokio::spawn(page.clone().keep_history());
    loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(tokio::spawn(converse(stream, job.clone(), page.clone()))),
            Err(cause) => {
                debug!("the metrics server cannot accept a connection: {cause}");
                tokio::time::sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

async fn converse(stream: TcpStream, job: Arc<RunningJob>, page: Arc<Page>) {
    let service = service_fn(|request| {
        ready(Ok::<_, Infallible>(respond(request.method(), request.uri(), &job, &page)))
    });
    // With a timer, hyper drops a client that sends no request.
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .serve_connection(TokioIo::new(stream), service);
    if let Err(cause) = connection.await {
        debug!("a connection to the metrics server ended: {cause}");
    }
}

fn respond(method: &Method, uri: &Uri, job: &RunningJob, page: &Page) -> Response<String> {
    let (path, only_reads) = (uri.path(), matches!(*method, Method::GET | Method::HEAD));
    if only_reads && let Some(response) = page.respond(uri) {
        return response;
    }
    let (status, body) = match path {
        _ if !only_reads => (StatusCode::METHOD_NOT_ALLOWED, "use GET\n".into()),
        "/metrics" => (StatusCode::OK, prometheus::render(&job.metrics, job.is_ready())),
        "/healthz" => probe(job.fatal.get().is_none(), "failed\n"),
        "/readyz" => {
            let why = job.stall().map(|stall| format!(": {stall}")).unwrap_or_default();
            probe(job.is_ready(), &format!("not ready{}\n", mqflow_runtime::shown::line(&why)))
        }
        _ => (StatusCode::NOT_FOUND, "try /, /metrics, /healthz or /readyz\n".into()),
    };
    let is_metrics = path == "/metrics" && status == StatusCode::OK;
    let content_type = if is_metrics { prometheus::OPEN_METRICS } else { PLAIN_TEXT };
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response.headers_mut().insert(ALLOW, HeaderValue::from_static("GET, HEAD"));
    response
}

fn probe(passes: bool, otherwise: &str) -> (StatusCode, String) {
    match passes {
        true => (StatusCode::OK, "ok\n".into()),
        false => (StatusCode::SERVICE_UNAVAILABLE, otherwise.into()),
    }
}
