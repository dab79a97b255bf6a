//! Sorts the client's errors by who is at fault.

use mqflow_connector_api::Error;
use mysql_async::{DriverError, Error as ClientError, IoError, ServerError};

use crate::database::Failure;

/// Too many connections, a shutdown, a killed or idle session, a node that is not ready, or one
/// that has become read-only.
const LOST: [u16; 13] =
    [1040, 1047, 1053, 1203, 1226, 1290, 1317, 1792, 1836, 1927, 3032, 3169, 4031];
/// A lock, a failed commit, a time limit, a full disk, or a table that has just changed.
const PASSING: [u16; 13] =
    [1020, 1021, 1114, 1180, 1205, 1213, 1243, 1412, 1461, 1615, 1969, 3024, 3101];
/// Values that do not fit a size, a character set, a check or a partition, though their SQLSTATE
/// does not say so.
const REFUSED: [u16; 15] =
    [1118, 1265, 1267, 1270, 1271, 1300, 1366, 1369, 1411, 1526, 1977, 3751, 3819, 3854, 3988];
/// A trigger's `SIGNAL`.
const OBJECTED: [u16; 2] = [1643, 1644];

/// `server` is its address.
pub fn failure(error: ClientError, server: &str) -> Failure {
    let refusal = |cause: &dyn std::fmt::Display, help: &str| {
        Failure::Final(Error::configuration(format_args!("{server}: {cause}")).with_help(help))
    };
    match error {
        ClientError::Server(error) => server_failure(&error, server),
        ClientError::Io(IoError::Tls(cause)) if cause.to_string().contains("verify failed") => {
            refusal(
                &format_args!("the server's certificate is not trusted: {cause}"),
                "name its authority's file in the URL's trustCertificateKeyStoreUrl, and a host that the certificate is for",
            )
        }
        ClientError::Io(IoError::Tls(cause)) => Failure::Lost(format!("{server}: TLS: {cause}")),
        ClientError::Io(IoError::Io(cause)) => Failure::Lost(format!("{server}: {cause}")),
        ClientError::Driver(DriverError::NoClientSslFlagFromServer) => {
            refusal(&"the server offers no TLS", "turn TLS on there, or set sslMode=PREFERRED")
        }
        ClientError::Driver(
            cause @ (DriverError::UnknownAuthPlugin { .. }
            | DriverError::CleartextPluginDisabled
            | DriverError::MysqlOldPasswordDisabled),
        ) => refusal(&cause, "use an account with caching_sha2_password or mysql_native_password"),
        ClientError::Driver(
            cause @ (DriverError::ConnectionClosed
            | DriverError::PacketOutOfOrder
            | DriverError::UnexpectedPacket { .. }),
        ) => Failure::Lost(format!("{server}: {cause}")),
        other => Failure::Final(Error::fatal(format_args!("{server}: {other}"))),
    }
}

fn server_failure(error: &ServerError, server: &str) -> Failure {
    let ServerError { code, message, state } = error;
    let cause = format!("{message} (error {code})");
    let help = match code {
        _ if OBJECTED.contains(code) => return Failure::Objected(cause),
        _ if LOST.contains(code) || state.starts_with("08") => {
            return Failure::Lost(format!("{server}: {cause}"));
        }
        _ if PASSING.contains(code) => return Failure::Passing(cause),
        _ if REFUSED.contains(code) || state.starts_with("22") || state.starts_with("23") => {
            return Failure::Refused(cause);
        }
        1045 | 1698 => "check 'username' and 'password', and whether the account must use TLS",
        1044 | 1142 | 1143 => "grant the account this right",
        1049 => "create the database, or correct its name",
        1146 => "create the table in the database, or correct 'table-name'",
        1364 => "declare that column too: it is NOT NULL, with no default",
        3159 => "set sslMode=REQUIRED in the URL",
        _ => return Failure::Final(Error::fatal(format_args!("{server}: {cause}"))),
    };
    Failure::Final(Error::configuration(format_args!("{server}: {cause}")).with_help(help))
}
