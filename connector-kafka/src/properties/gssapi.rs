//! The properties of a Kerberos login.

use mqflow_connector_api::{Options, Result};

use super::sasl::Line;
use crate::kerberos::Login;

const SERVICE: &str = "sasl.kerberos.service.name";
/// These two are librdkafka's.
const KEYTAB: &str = "sasl.kerberos.keytab";
const PRINCIPAL: &str = "sasl.kerberos.principal";

pub const KEYS: [&str; 3] = [SERVICE, KEYTAB, PRINCIPAL];
pub const FORM: &str = "com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true \
                        keyTab=\"…\" principal=\"…\";";

pub fn parse(given: &Options, line: &mut Line) -> Result<Login> {
    let property = |key| given.get(key).map(|value| value.trim().to_owned());
    let service = match (property(SERVICE), line.take("serviceName")) {
        (Some(first), Some(second)) if first != second => {
            return Err(given
                .invalid(SERVICE, "differs from `serviceName` in the login module")
                .with_help("remove one of the two"));
        }
        (first, second) => first.or(second).filter(|name| !name.is_empty()).ok_or_else(|| {
            given.invalid(SERVICE, "is required for Kerberos").with_help(
                "it is usually 'kafka'; for another login, set 'properties.sasl.mechanism', which \
                 defaults to GSSAPI",
            )
        })?,
    };
    let principal = line.take("principal").or_else(|| property(PRINCIPAL));
    let (uses_keytab, keytab) = (line.take_switch("useKeyTab"), line.take("keyTab"));
    let (uses_cache, cache) = (line.take_switch("useTicketCache"), line.take("ticketCache"));
    for name in ["storeKey", "doNotPrompt", "refreshKrb5Config", "client"] {
        line.pass_over(name);
    }
    let keytab = keytab.filter(|_| uses_keytab).or_else(|| property(KEYTAB));
    if line.is_given() && keytab.is_none() && !uses_cache {
        return Err(line.refuse("needs `useKeyTab=true` and `keyTab`, or `useTicketCache=true`"));
    } else if keytab.is_some() && principal.is_none() {
        return Err(line.refuse("needs a `principal` for the keytab"));
    }
    let keytab = keytab.map(|path| path.trim_start_matches("file:").into());
    Ok(Login { service, principal, keytab, cache: cache.filter(|_| uses_cache) })
}
