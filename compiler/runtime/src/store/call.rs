//! Calls a function, serves it until it returns, and says why if it does not.

use zonetop_compiler::abi::calling::Assigner;
use zonetop_compiler::abi::{NULL_GUARD_BYTES, Trap};
use zonetop_compiler::wasmparser::{FuncType, ValType};

use super::frames::locate;
use super::instantiate::FunctionObject;
use super::types::ValueType;
use super::{Function, Store, Value};
use crate::heap::object::pointer;
use crate::machine::{Fault, R15, RAX, RSP, Stop};
use crate::{Cause, Error};

/// The parameters or the results of a function.
#[derive(Clone, Copy)]
enum Side {
    Parameters,
    Results,
}

impl Side {
    fn of(self, signature: &FuncType) -> (&[ValType], Assigner) {
        match self {
            Self::Parameters => (signature.params(), Assigner::parameters()),
            Self::Results => (signature.results(), Assigner::results()),
        }
    }
}

impl Store {
    pub fn call(&mut self, function: Function, arguments: &[Value]) -> Result<Vec<Value>, Error> {
        self.operands.clear();
        self.pass(function, Side::Parameters, arguments)?;
        let reference = self.functions[function.0].object;
        // SAFETY: function objects live as long as the store.
        let object = unsafe { &*pointer::<FunctionObject>(reference) };
        self.machine.start(object.code);
        let registers = &mut self.machine.state_mut().general;
        (registers[RAX], registers[R15]) = (reference.into(), object.context);
        let ended = self.serve();
        self.take_back_eden();
        ended.map(|()| self.receive(function, Side::Results))
    }

    fn serve(&mut self) -> Result<(), Error> {
        loop {
            // SAFETY: the arguments were checked, and each service keeps the calling convention.
            let served = match unsafe { self.machine.resume() } {
                Stop::Returned => return Ok(()),
                Stop::Builtin(builtin) => self.builtin(builtin).map_err(Error::from),
                Stop::Host => self.call_host(),
                Stop::Fault(fault) => {
                    let function = self.function_name_at(fault.instruction);
                    return Err(Error::Trap { cause: self.cause_of(fault), function });
                }
            };
            if let Err(mut error) = served {
                if let Error::Trap { function: function @ None, .. } = &mut error {
                    // SAFETY: suspended code has its return address on top of the stack.
                    let caller = unsafe { *(self.machine.state().general[RSP] as *const u64) };
                    *function = self.function_name_at(caller);
                }
                return Err(error);
            }
        }
    }

    fn call_host(&mut self) -> Result<(), Error> {
        let reference = self.machine.state().general[RAX] as u32;
        // SAFETY: a function is called with its own object in `rax`.
        let function = Function(unsafe { (*pointer::<FunctionObject>(reference)).handle } as usize);
        let arguments = self.receive(function, Side::Parameters);
        let data = &mut self.functions[function.0];
        let memory = match self.instances[data.instance.0].host_memory {
            Some(memory) => self.memories[memory.0].bytes_mut(),
            None => &mut [],
        };
        let host = data.host.as_mut().expect("only host functions have the host stub");
        let results = host(memory, &arguments)?;
        self.pass(function, Side::Results, &results)
    }

    /// Checks `values` and puts them where the calling convention says.
    fn pass(&mut self, function: Function, side: Side, values: &[Value]) -> Result<(), Error> {
        let (types, mut places) = side.of(self.signature(function));
        if types.len() != values.len() {
            let (wanted, given) = (types.len(), values.len());
            return Err(Error::Request(format!("{given} values were given for {wanted}")));
        }
        let instance = self.functions[function.0].instance;
        for (index, &value) in values.iter().enumerate() {
            let ty = side.of(self.signature(function)).0[index];
            let bits =
                self.bits_of(value, ValueType::of(ty, &self.instances[instance.0].shapes))?;
            self.machine.state_mut().set(places.assign(ty), bits);
        }
        Ok(())
    }

    fn receive(&self, function: Function, side: Side) -> Vec<Value> {
        let known = &self.instances[self.functions[function.0].instance.0].shapes;
        let (types, mut places) = side.of(self.signature(function));
        let value = |&ty: &ValType| {
            let bits = self.machine.state().get(places.assign(ty));
            // SAFETY: the code has just left a value of this type there.
            unsafe { self.value_of(bits, ValueType::of(ty, known)) }
        };
        types.iter().map(value).collect()
    }

    fn function_name_at(&self, address: u64) -> Option<String> {
        let place = locate(address, &self.instances)?;
        let module = &self.instances[place.instance.0].compiled.module;
        Some(module.function_name(module.imported_functions + place.position as u32).into())
    }

    fn cause_of(&self, Fault { signal, instruction, address }: Fault) -> Cause {
        let place = locate(instruction, &self.instances);
        let is_access = signal == libc::SIGSEGV || signal == libc::SIGBUS;
        let trap = match &place {
            _ if is_access && self.machine.is_stack_guard(address) => return Cause::StackOverflow,
            None => None,
            Some(_) if is_access && address < NULL_GUARD_BYTES as usize => {
                Some(Trap::NullReference)
            }
            Some(_) if is_access => (self.memories.iter().any(|memory| memory.reserves(address)))
                .then_some(Trap::MemoryOutOfBounds),
            Some(_) if signal == libc::SIGFPE => Some(Trap::IntegerOverflow),
            Some(place) => {
                let text = &self.instances[place.instance.0].compiled.code.text;
                let number = text[place.offset as usize..].strip_prefix(&Trap::PREFIX);
                number.and_then(|rest| Trap::ALL.get(usize::from(*rest.first()?)).copied())
            }
        };
        trap.map(Cause::Code).unwrap_or_else(|| {
            let at = place.map_or(format!("{instruction:#x}, outside the code"), |place| {
                format!("code offset {:#x}", place.offset)
            });
            Cause::Internal(format!("signal {signal} for address {address:#x} at {at}"))
        })
    }
}
