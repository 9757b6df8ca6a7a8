//! WASI preview 1. Every path is resolved by `cap-std`, which keeps it inside the folders given.

mod descriptors;
mod errno;
mod files;
mod folders;
mod guest;
mod poll;
mod process;

use std::cell::RefCell;
use std::rc::Rc;

use descriptors::Descriptors;
use errno::Errno;
use guest::Guest;
use zonetop_compiler::module::Import;
use zonetop_compiler::wasmparser::{FuncType, ValType};

use crate::{Error, HostFunction, Program, Value};

type Result<T = ()> = std::result::Result<T, Errno>;

/// What one program can see.
pub struct Wasi {
    arguments: Vec<String>,
    environment: Vec<String>,
    descriptors: Descriptors,
    pub stderr_mid_line: bool,
}

impl Wasi {
    pub fn new(program: &Program) -> std::result::Result<Self, Error> {
        let variables = program.environment.iter().map(|(name, value)| format!("{name}={value}"));
        Ok(Self {
            arguments: [&program.name].into_iter().chain(&program.arguments).cloned().collect(),
            environment: variables.collect(),
            descriptors: Descriptors::new(&program.folders)?,
            stderr_mid_line: false,
        })
    }
}

/// A call in progress. Each function of the interface is a method.
struct Call<'a> {
    wasi: &'a mut Wasi,
    guest: Guest<'a>,
}

#[derive(Clone, Copy)]
pub struct Function {
    parameters: &'static [ValType],
    /// `None` for `proc_exit`, which alone has no result.
    run: Option<fn(&mut Call<'_>, &[Value]) -> Result>,
}

impl Function {
    /// The function for one program, if `signature` is its own.
    pub fn bind(self, signature: &FuncType, wasi: Rc<RefCell<Wasi>>) -> Option<HostFunction> {
        let results = self.run.map(|_| ValType::I32);
        if signature.params() != self.parameters || signature.results() != results.as_slice() {
            return None;
        }
        Some(Box::new(move |memory, arguments| {
            let Some(run) = self.run else { return Err(Error::Exit(bits(&arguments[0]) as u32)) };
            let mut call = Call { wasi: &mut wasi.borrow_mut(), guest: Guest(memory) };
            match run(&mut call, arguments) {
                Ok(()) => Ok(vec![Value::I32(0)]),
                // A native program would be ended by SIGPIPE, and many rely on that.
                Err(Errno::PIPE) => Err(Error::Exit(128 + libc::SIGPIPE as u32)),
                Err(Errno(number)) => Ok(vec![Value::I32(number.into())]),
            }
        }))
    }
}

fn bits(value: &Value) -> u64 {
    match *value {
        Value::I32(value) => (value as u32).into(),
        Value::I64(value) => value as u64,
        _ => unreachable!("the signature has only integers"),
    }
}

/// Declares `find` over the methods of `Call`, given the types of their parameters.
macro_rules! interface {
    ($($name:ident($($ty:ident)*) $(= $errno:ident)?;)*) => {
        /// The function of the interface that `import` names.
        pub fn find(import: &Import) -> Option<Function> {
            if import.module != "wasi_snapshot_preview1" {
                return None;
            }
            Some(match import.name.as_str() {
                "proc_exit" => Function { parameters: &[ValType::I32], run: None },
                $(stringify!($name) => Function {
                    parameters: &[$(ValType::$ty),*],
                    run: Some(interface!(@run $name($($ty)*) $($errno)?)),
                },)*
                _ => return None,
            })
        }
    };
    (@run $name:ident($($ty:ident)*) $errno:ident) => { |_, _| Err(Errno::$errno) };
    (@run $name:ident()) => { |call, _| call.$name() };
    (@run $name:ident($($ty:ident)*)) => {
        |call, arguments| {
            let mut arguments = arguments.iter().map(bits);
            call.$name($(interface!(@cast $ty arguments.next().unwrap_or_default())),*)
        }
    };
    (@cast I32 $bits:expr) => { $bits as u32 };
    (@cast I64 $bits:expr) => { $bits };
}

interface! {
    args_get(I32 I32);
    args_sizes_get(I32 I32);
    clock_res_get(I32 I32);
    clock_time_get(I32 I64 I32);
    environ_get(I32 I32);
    environ_sizes_get(I32 I32);
    fd_advise(I32 I64 I64 I32);
    fd_allocate(I32 I64 I64);
    fd_close(I32);
    fd_datasync(I32);
    fd_fdstat_get(I32 I32);
    fd_fdstat_set_flags(I32 I32);
    fd_fdstat_set_rights(I32 I64 I64) = NOTSUP;
    fd_filestat_get(I32 I32);
    fd_filestat_set_size(I32 I64);
    fd_filestat_set_times(I32 I64 I64 I32);
    fd_pread(I32 I32 I32 I64 I32);
    fd_prestat_dir_name(I32 I32 I32);
    fd_prestat_get(I32 I32);
    fd_pwrite(I32 I32 I32 I64 I32);
    fd_read(I32 I32 I32 I32);
    fd_readdir(I32 I32 I32 I64 I32);
    fd_renumber(I32 I32);
    fd_seek(I32 I64 I32 I32);
    fd_sync(I32);
    fd_tell(I32 I32);
    fd_write(I32 I32 I32 I32);
    path_create_directory(I32 I32 I32);
    path_filestat_get(I32 I32 I32 I32 I32);
    path_filestat_set_times(I32 I32 I32 I32 I64 I64 I32);
    path_link(I32 I32 I32 I32 I32 I32 I32);
    path_open(I32 I32 I32 I32 I32 I64 I64 I32 I32);
    path_readlink(I32 I32 I32 I32 I32 I32);
    path_remove_directory(I32 I32 I32);
    path_rename(I32 I32 I32 I32 I32 I32);
    path_symlink(I32 I32 I32 I32 I32);
    path_unlink_file(I32 I32 I32);
    poll_oneoff(I32 I32 I32 I32);
    proc_raise(I32) = NOTSUP;
    random_get(I32 I32);
    sched_yield();
    sock_accept(I32 I32 I32) = NOTSOCK;
    sock_recv(I32 I32 I32 I32 I32 I32) = NOTSOCK;
    sock_send(I32 I32 I32 I32 I32) = NOTSOCK;
    sock_shutdown(I32 I32) = NOTSOCK;
}
