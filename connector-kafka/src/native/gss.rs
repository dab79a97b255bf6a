//! MIT Kerberos, through its GSS-API library. That is loaded on first use, so the plugin runs without it.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use libloading::Library;

const LIBRARY: &str = "libgssapi_krb5.so.2";
const KERBEROS: &[u8] = b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02";
const PRINCIPAL_NAME: &[u8] = b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02\x01";
const SERVICE_NAME: &[u8] = b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x01\x04";
const FOR_INITIATING: c_int = 1;
/// Mutual authentication, sequence and integrity.
const FLAGS: u32 = 2 | 8 | 32;
const CONTINUE_NEEDED: u32 = 1;
const CREDENTIALS_EXPIRED: u32 = 11;
const TICKET_EXPIRED: i32 = -1_765_328_352;
/// No KDC answers, none is found, or it is unavailable.
const OUTAGES: [i32; 3] = [-1_765_328_228, -1_765_328_164, -1_765_328_355];

type Handle = *mut c_void;
type Status = *mut u32;

#[repr(C)]
struct Buffer(usize, *const u8);
#[repr(C)]
struct Oid(u32, *const u8);
#[repr(C)]
struct OidSet(usize, *const Oid);
#[repr(C)]
struct Setting(*const c_char, *const c_char);
#[repr(C)]
struct Settings(u32, *const Setting);

impl Buffer {
    const EMPTY: Self = Self(0, null());

    fn of(bytes: &[u8]) -> Self {
        Self(bytes.len(), bytes.as_ptr())
    }
}

fn oid(bytes: &'static [u8]) -> Oid {
    Oid(bytes.len() as u32, bytes.as_ptr())
}

macro_rules! functions {
    ($($name:ident($($argument:ty),*);)*) => {
        pub struct Gss {
            $($name: unsafe extern "C" fn(Status, $($argument),*) -> u32,)*
            _library: Library,
        }

        fn load() -> Result<Gss, libloading::Error> {
            // SAFETY: the signatures are those of the library's headers, and it stays loaded.
            unsafe {
                let library = Library::new(LIBRARY)?;
                Ok(Gss {
                    $($name: *library.get(concat!("gss_", stringify!($name), "\0").as_bytes())?,)*
                    _library: library,
                })
            }
        }
    };
}

functions! {
    import_name(*const Buffer, *const Oid, *mut Handle);
    acquire_cred_from(Handle, u32, *const OidSet, c_int, *const Settings, *mut Handle, Handle, Status);
    init_sec_context(
        Handle, *mut Handle, Handle, *const Oid, u32, u32, Handle, *const Buffer, Handle,
        *mut Buffer, Status, Status
    );
    wrap(Handle, c_int, u32, *const Buffer, *mut c_int, *mut Buffer);
    unwrap(Handle, *const Buffer, *mut Buffer, *mut c_int, Status);
    display_status(u32, c_int, *const Oid, Status, *mut Buffer);
    release_buffer(*mut Buffer);
    release_name(*mut Handle);
    release_cred(*mut Handle);
    delete_sec_context(*mut Handle, *mut Buffer);
}

pub struct Fault {
    pub cause: String,
    pub kind: Kind,
}

#[derive(PartialEq)]
pub enum Kind {
    Outage,
    Expired,
    Lasting,
}

impl<T: Into<String>> From<T> for Fault {
    fn from(cause: T) -> Self {
        Self { cause: cause.into(), kind: Kind::Lasting }
    }
}

pub fn library() -> Result<&'static Gss, String> {
    static GSS: LazyLock<Result<Gss, libloading::Error>> = LazyLock::new(load);
    GSS.as_ref().map_err(ToString::to_string)
}

impl Gss {
    /// Runs a function that fills a buffer, and returns its status and those bytes.
    ///
    /// # Safety
    /// `function` leaves the buffer alone, or has the library fill it.
    unsafe fn call(
        &self,
        function: impl FnOnce(Status, *mut Buffer) -> u32,
    ) -> Result<(u32, Vec<u8>), Fault> {
        let (mut minor, mut output) = (0, Buffer::EMPTY);
        let major = function(&mut minor, &mut output);
        // SAFETY: the caller's promise.
        let bytes = unsafe { self.take(output) };
        if major >> 16 == 0 {
            return Ok((major, bytes));
        }
        // The minor status is Kerberos's own, and says more.
        let (status, whose) = if minor == 0 { (major, 1) } else { (minor, 2) };
        let mut text = Buffer::EMPTY;
        // SAFETY: the library fills `text`, or leaves it empty.
        let text = unsafe {
            (self.display_status)(&mut 0, status, whose, null(), &mut 0, &mut text);
            self.take(text)
        };
        let kind = match (major >> 16, minor as i32) {
            (CREDENTIALS_EXPIRED, _) | (_, TICKET_EXPIRED) => Kind::Expired,
            (_, minor) if OUTAGES.contains(&minor) => Kind::Outage,
            _ => Kind::Lasting,
        };
        Err(Fault { cause: String::from_utf8_lossy(&text).replace('\0', ""), kind })
    }

    /// # Safety
    /// `buffer` is empty, or the library's.
    unsafe fn take(&self, mut buffer: Buffer) -> Vec<u8> {
        if buffer.1.is_null() {
            return Vec::new();
        }
        // SAFETY: the caller's promise.
        unsafe {
            let bytes = std::slice::from_raw_parts(buffer.1, buffer.0).to_vec();
            (self.release_buffer)(&mut 0, &mut buffer);
            bytes
        }
    }
}

/// A client's side of one security context. Each handle is null, or this one's to release.
pub struct Session {
    gss: &'static Gss,
    client: Handle,
    service: Handle,
    credentials: Handle,
    context: Handle,
}

impl Session {
    /// `service` is `name@host`. `store` says where the keys and tickets are, in MIT's terms.
    pub fn new(
        principal: Option<&str>,
        service: &str,
        store: &[(&CStr, CString)],
    ) -> Result<Self, Fault> {
        let (gss, none) = (library()?, null_mut());
        let mut it = Self { gss, client: none, service: none, credentials: none, context: none };
        let settings =
            Vec::from_iter(store.iter().map(|(key, it)| Setting(key.as_ptr(), it.as_ptr())));
        let settings = Settings(settings.len() as u32, settings.as_ptr());
        let kerberos = oid(KERBEROS);
        // SAFETY: all pointers outlive the calls, and a null one is an output that is not wanted.
        unsafe {
            let import = |name: &str, kind, into: &mut Handle| {
                let name = Buffer::of(name.as_bytes());
                gss.call(|minor, _| (gss.import_name)(minor, &name, &oid(kind), into))
            };
            import(service, SERVICE_NAME, &mut it.service)?;
            principal.map(|name| import(name, PRINCIPAL_NAME, &mut it.client)).transpose()?;
            gss.call(|minor, _| {
                (gss.acquire_cred_from)(
                    minor,
                    it.client,
                    0,
                    &OidSet(1, &kerberos),
                    FOR_INITIATING,
                    if store.is_empty() { null() } else { &settings },
                    &mut it.credentials,
                    none,
                    null_mut(),
                )
            })?;
        }
        Ok(it)
    }

    /// The answer to the service's token, and whether the context is then established.
    pub fn step(&mut self, input: &[u8]) -> Result<(Vec<u8>, bool), Fault> {
        let gss = self.gss;
        // SAFETY: as in `new`.
        let (status, output) = unsafe {
            gss.call(|minor, output| {
                (gss.init_sec_context)(
                    minor,
                    self.credentials,
                    &mut self.context,
                    self.service,
                    &oid(KERBEROS),
                    FLAGS,
                    0,
                    null_mut(),
                    &Buffer::of(input),
                    null_mut(),
                    output,
                    null_mut(),
                    null_mut(),
                )
            })
        }?;
        Ok((output, status & CONTINUE_NEEDED == 0))
    }

    pub fn sign(&self, message: &[u8]) -> Result<Vec<u8>, Fault> {
        let (gss, input) = (self.gss, Buffer::of(message));
        // SAFETY: as in `new`.
        unsafe { gss.call(|minor, out| (gss.wrap)(minor, self.context, 0, 0, &input, &mut 0, out)) }
            .map(|(_, signed)| signed)
    }

    pub fn verify(&self, signed: &[u8]) -> Result<Vec<u8>, Fault> {
        let (gss, input) = (self.gss, Buffer::of(signed));
        // SAFETY: as in `new`.
        unsafe {
            gss.call(|minor, out| (gss.unwrap)(minor, self.context, &input, out, &mut 0, &mut 0))
        }
        .map(|(_, message)| message)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // SAFETY: each function takes a null handle too.
        unsafe {
            (self.gss.delete_sec_context)(&mut 0, &mut self.context, null_mut());
            (self.gss.release_cred)(&mut 0, &mut self.credentials);
            (self.gss.release_name)(&mut 0, &mut self.service);
            (self.gss.release_name)(&mut 0, &mut self.client);
        }
    }
}
