//! Debian's packages. One is installed only if what it brings is missing, from whatever source.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{command, holds, run};

#[derive(Clone, Copy)]
pub struct Package {
    name: &'static str,
    /// A line of shell that succeeds if the package is not needed.
    check: &'static str,
    /// Whether Debian would start it as a service of the same name.
    is_service: bool,
}

const fn package(name: &'static str, check: &'static str) -> Package {
    Package { name, check, is_service: false }
}

pub(crate) const PYTHON: Package = package("python3-venv", "python3 -c 'import ensurepip'");

pub const FOR_BUILDING: &[Package] = &[
    package("build-essential", "command -v cc && command -v c++ && command -v make"),
    package("pkg-config", "command -v pkg-config"),
    package("libssl-dev", r#"test -n "$OPENSSL_DIR" || pkg-config --exists openssl"#),
    package("libsasl2-dev", "pkg-config --exists libsasl2"),
    package("zlib1g-dev", "pkg-config --exists zlib"),
];

pub const FOR_BROKERS: &[Package] = &[
    package("default-jdk-headless", "javac --release 17 -version"),
    package("maven", "command -v mvn"),
    package("openssl", "command -v openssl"),
    Package { is_service: true, ..package("mosquitto", "command -v mosquitto") },
];

/// These hold the programs alone, with no service.
pub(crate) const FOR_MARIADB: &[Package] = &[
    package("mariadb-server-core", "command -v mariadbd && command -v mariadb-install-db"),
    package("mariadb-client-core", "command -v mariadb"),
];

/// Beside those for building and for brokers.
pub const FOR_TESTS: &[Package] = &[
    package("git", "command -v git"),
    package("mosquitto-clients", "command -v mosquitto_pub && command -v mosquitto_sub"),
    Package { is_service: true, ..package("redis-server", "command -v redis-server") },
    package("libgssapi-krb5-2", "ldconfig -p | grep libgssapi_krb5.so.2"),
    package("tmux", "command -v tmux"),
    package("chromium", "command -v chromium"),
    package("chromium-driver", "command -v chromedriver"),
    package("redis-tools", "command -v redis-cli"),
    PYTHON,
];

pub const FOR_LINTS: &[Package] = &[
    package("shellcheck", "command -v shellcheck"),
    package("nodejs", "command -v node"),
    package("npm", "command -v npm"),
    PYTHON,
];

/// Says which packages are missing, and installs them. On another system it only says so.
pub fn provide(lists: &[&[Package]]) -> Result<()> {
    let mut missing = lists.concat();
    missing.retain(|package| !holds(package.check));
    if missing.is_empty() {
        return Ok(());
    }
    let names = names_of(&missing);
    if !holds("command -v apt-get") {
        eprintln!("There is no apt-get: install what Debian calls {names}");
        return Ok(());
    }
    eprintln!("Installing these Debian packages, as root: {names}");
    let has_systemd = Path::new("/run/systemd/system").exists();
    for step in steps(&missing, has_systemd, rustix::process::geteuid().is_root()) {
        eprintln!("  {}", step.join(" "));
        run(command(step[0]).args(&step[1..]))
            .with_context(|| format!("cannot install {names}: have root do it, and try again"))?;
    }
    missing.retain(|package| !holds(package.check));
    let checks = Vec::from_iter(missing.iter().map(|package| package.check)).join("`, `");
    ensure!(
        missing.is_empty(),
        "`{checks}` still fails after installing {}: is an older program on the PATH?",
        names_of(&missing)
    );
    Ok(())
}

fn names_of(packages: &[Package]) -> String {
    Vec::from_iter(packages.iter().map(|package| package.name)).join(", ")
}

fn steps(missing: &[Package], has_systemd: bool, is_root: bool) -> Vec<Vec<&'static str>> {
    // The tests start their own servers, on loopback.
    let services = missing.iter().filter(|package| package.is_service && has_systemd);
    let masks = services.map(|package| vec!["systemctl", "mask", package.name]);
    let mut install = vec!["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "install"];
    install.extend(["-qq", "--yes", "--no-install-recommends"]);
    install.extend(missing.iter().map(|package| package.name));
    let sudo: &[&str] = if is_root { &[] } else { &["sudo"] };
    let steps = [vec!["apt-get", "update", "-qq"]].into_iter().chain(masks).chain([install]);
    steps.map(|step| [sudo, &step].concat()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_service_is_masked_before_it_is_installed_and_only_root_needs_no_sudo() {
        let lines = |has_systemd, is_root| {
            let steps = steps(&FOR_BROKERS[2..], has_systemd, is_root);
            Vec::from_iter(steps.iter().map(|step| step.join(" ")))
        };
        let install = "env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes \
                       --no-install-recommends openssl mosquitto";
        assert_eq!(lines(false, true), ["apt-get update -qq", install]);
        let as_user = ["apt-get update -qq", "systemctl mask mosquitto", install];
        assert_eq!(lines(true, false), as_user.map(|line| format!("sudo {line}")));
    }
}
