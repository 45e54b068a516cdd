//! Opening the sockets that inputs listen on.

use std::net::{SocketAddr, ToSocketAddrs};
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::{fs, io};

use parking_lot::Mutex;
use skidway_plugin::{Context, Log, Reload, Result, ensure};
use socket2::{Domain, SockAddr, Socket, Type};
use tokio::net::{TcpListener, UnixListener};

use super::{ListenAddress, ListenSpec};

/// Who listens where. A reload finds here the sockets to hand on, so that no sender is refused meanwhile.
static CLAIMS: Mutex<Vec<Weak<Claim>>> = Mutex::new(Vec::new());

/// One plugin's use of a socket.
pub struct Claim {
    owner: Log,
    address: ListenAddress,
    kind: Type,
    socket: Socket,
    file: Option<Arc<SocketFile>>,
}

/// A Unix socket's name, which is removed with it unless another socket has taken it since.
struct SocketFile {
    path: PathBuf,
    inode: u64,
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        if self.path.symlink_metadata().is_ok_and(|found| found.ino() == self.inode) {
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// A listening socket, as the runtime watches it.
pub enum Acceptor {
    Tcp(TcpListener),
    Unix(UnixListener),
}

impl Acceptor {
    pub fn new(socket: Socket, address: &ListenAddress) -> io::Result<Acceptor> {
        match address {
            ListenAddress::Ip { .. } => TcpListener::from_std(socket.into()).map(Acceptor::Tcp),
            ListenAddress::Unix { .. } => UnixListener::from_std(socket.into()).map(Acceptor::Unix),
        }
    }

    pub async fn accept(&self) -> io::Result<(Socket, Option<SocketAddr>)> {
        match self {
            Acceptor::Tcp(listener) => {
                let (stream, peer) = listener.accept().await?;
                Ok((stream.into_std()?.into(), Some(peer)))
            }
            Acceptor::Unix(listener) => Ok((listener.accept().await?.0.into_std()?.into(), None)),
        }
    }
}

/// A socket that doesn't block, and listens if it is for streams.
pub fn bind(spec: &ListenSpec, kind: Type, owner: &Log) -> Result<(Socket, Arc<Claim>)> {
    let open = || -> Result<_> {
        let (socket, file) = match (given_up(&spec.address, kind), &spec.address) {
            (Some(old), _) => (old.socket.try_clone()?, old.file.clone()),
            (None, ListenAddress::Ip { host, port }) => (bind_ip(host, *port, kind, spec.shares_port)?, None),
            (None, ListenAddress::Unix { path, mode }) => bind_unix(path, *mode, kind)?,
        };
        socket.set_nonblocking(true)?;
        if kind == Type::STREAM {
            socket.listen(spec.backlog)?;
        }
        let (owner, address) = (owner.clone(), spec.address.clone());
        let claim = Arc::new(Claim { owner, address, kind, socket: socket.try_clone()?, file });
        CLAIMS.lock().push(Arc::downgrade(&claim));
        Ok((socket, claim))
    };
    open().with_context(|| format!("can't listen on {}", spec.address))
}

/// The socket at this address, if all who use it are about to be replaced.
fn given_up(address: &ListenAddress, kind: Type) -> Option<Arc<Claim>> {
    let mut claims = CLAIMS.lock();
    claims.retain(|claim| claim.strong_count() > 0);
    let here = claims.iter().filter_map(Weak::upgrade).filter(|claim| claim.address == *address && claim.kind == kind);
    let mut here: Vec<_> = here.collect();
    if here.iter().all(|claim| Reload::is_leaving(&claim.owner)) { here.pop() } else { None }
}

fn bind_ip(host: &str, port: u16, kind: Type, shares_port: bool) -> Result<Socket> {
    // Of a name's addresses, such as those of `localhost`, senders mostly use the IPv4 one.
    let address = (host, port).to_socket_addrs()?.min_by_key(|address| address.is_ipv6());
    let address = address.context("the name has no address")?;
    let socket = Socket::new(Domain::for_address(address), kind, None)?;
    socket.set_reuse_address(kind == Type::STREAM)?;
    socket.set_reuse_port(shares_port)?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    socket.bind(&address.into())?;
    Ok(socket)
}

fn bind_unix(path: &Path, mode: Option<u32>, kind: Type) -> Result<(Socket, Option<Arc<SocketFile>>)> {
    let address = SockAddr::unix(path)?;
    if let Ok(found) = path.symlink_metadata() {
        ensure!(found.file_type().is_socket(), "a file that is not a socket has that name");
        let probe = Socket::new(Domain::UNIX, kind, None)?;
        probe.set_nonblocking(true)?;
        let is_stale = probe.connect(&address).is_err_and(|error| error.kind() == io::ErrorKind::ConnectionRefused);
        ensure!(is_stale, "another program listens there");
        fs::remove_file(path)?;
    }
    let socket = Socket::new(Domain::UNIX, kind, None)?;
    socket.bind(&address)?;
    let file = SocketFile { path: path.to_owned(), inode: path.symlink_metadata()?.ino() };
    if let Some(mode) = mode {
        fs::set_permissions(path, fs::Permissions::from_mode(mode))?;
    }
    Ok((socket, Some(Arc::new(file))))
}
