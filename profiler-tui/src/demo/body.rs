//! Generates the body of one function.

use fastrand::Rng;
use wasm_encoder::{BlockType, Function, HeapType, InstructionSink, MemArg, ValType};

use super::{LEAVES, NODE, POINT, reference};

pub(super) const PARAMETERS: [ValType; 2] = [ValType::I32, ValType::I32];
/// Locals: after the parameters come the integers, the floats, a point and a node.
const FIRST_LOCAL: u32 = PARAMETERS.len() as u32;
const LIST: u32 = 0;
const MAX_NESTING: usize = 4;
const MAX_CASES: usize = 200;

/// What a function mostly does.
#[derive(Clone, Copy)]
pub(super) enum Style {
    Integers,
    Floats,
    Branches,
    Calls,
    /// More values are live at once than there are registers.
    Pressure,
    Objects,
}

#[derive(Clone, Copy)]
enum Statement {
    Integer,
    Float,
    Store,
    Call,
    If,
    Loop,
    Switch,
    /// An object that escape analysis can remove.
    Temporary,
    /// Two objects that stay, whose allocations can be folded.
    Push,
    Pop,
}

struct Generator<'a> {
    function: Function,
    rng: &'a mut Rng,
    mix: &'static [Statement],
    index: u32,
    integers: u32,
    floats: u32,
}

/// `index` is the function's own: it calls only those before it.
pub(super) fn generate(style: Style, statements: usize, index: u32, rng: &mut Rng) -> Function {
    use Statement::{Call, Float, If, Integer, Loop, Pop, Push, Store, Switch, Temporary};
    let (integers, floats, mix): (u32, u32, &[_]) = match style {
        _ if index < LEAVES => (0, 0, &[Integer]),
        Style::Integers => (5, 0, &[Integer, Integer, Integer, Integer, Store, If, Loop]),
        Style::Floats => (3, 12, &[Float, Float, Float, Float, Float, Integer, Store, Loop]),
        Style::Branches => (7, 0, &[Integer, Integer, Store, Call, If, If, Switch]),
        Style::Calls => (5, 2, &[Call, Call, Integer, Float, Store, If]),
        Style::Pressure => (28, 20, &[Integer, Integer, Integer, Integer, Integer, Float, Loop]),
        Style::Objects => (3, 3, &[Temporary, Temporary, Push, Pop, Integer, Call, If]),
    };
    let locals = [
        (integers, ValType::I32),
        (floats, ValType::F64),
        (1, reference(POINT)),
        (1, reference(NODE)),
    ];
    let function = Function::new(locals);
    let mut generator =
        Generator { function, rng, mix, index, integers: FIRST_LOCAL + integers, floats };
    generator.load_locals();
    generator.block(statements.max(1), 0);
    generator.return_locals();
    generator.function
}

impl Generator<'_> {
    fn code(&mut self) -> InstructionSink<'_> {
        self.function.instructions()
    }

    /// Left at zero, they would fold away.
    fn load_locals(&mut self) {
        for local in FIRST_LOCAL..self.integers {
            self.code().local_get(0).i32_load(at(local)).local_set(local);
        }
        for local in self.integers..self.integers + self.floats {
            self.code().local_get(1).f64_load(at(local)).local_set(local);
        }
    }

    /// Keeps every local live to the end.
    fn return_locals(&mut self) {
        for local in self.integers..self.integers + self.floats {
            self.code().local_get(1).local_get(local).f64_store(at(local));
        }
        self.code().local_get(0);
        for local in 1..self.integers {
            self.code().local_get(local).i32_xor();
        }
        self.code().end();
    }

    fn block(&mut self, mut statements: usize, nesting: usize) {
        while statements > 0 {
            let inner = self.rng.usize(1..=statements.min(MAX_CASES >> (2 * nesting).min(6)));
            let may_nest = nesting < MAX_NESTING && inner > 1;
            statements -= match self.mix[self.rng.usize(..self.mix.len())] {
                Statement::If if may_nest => self.branch(inner, nesting + 1),
                Statement::Loop if may_nest => self.repeat(inner, nesting + 1),
                Statement::Switch if may_nest => self.switch(inner, nesting + 1),
                simple => {
                    self.simple(simple);
                    1
                }
            };
        }
    }

    fn branch(&mut self, statements: usize, nesting: usize) -> usize {
        self.integer(1);
        let limit = self.integer_local();
        self.code().local_get(limit).i32_lt_s().if_(BlockType::Empty);
        self.block(statements / 2, nesting);
        self.code().else_();
        self.block(statements - statements / 2, nesting);
        self.code().end();
        statements
    }

    fn repeat(&mut self, statements: usize, nesting: usize) -> usize {
        let (counter, limit) = (self.integer_local(), self.integer_local());
        self.code().loop_(BlockType::Empty);
        self.block(statements, nesting);
        self.code().local_get(counter).i32_const(1).i32_add().local_tee(counter);
        self.code().local_get(limit).i32_lt_u().br_if(0).end();
        statements
    }

    fn switch(&mut self, statements: usize, nesting: usize) -> usize {
        let cases = statements as u32 / 2;
        for _ in 0..=cases {
            self.code().block(BlockType::Empty);
        }
        self.integer(1);
        self.code().br_table(0..cases, cases);
        for case in 0..cases {
            self.code().end();
            self.block(2, nesting);
            self.code().br(cases - 1 - case);
        }
        self.code().end();
        statements
    }

    fn simple(&mut self, statement: Statement) {
        let (integer, point) = (self.integer_local(), self.integers + self.floats);
        let node = point + 1;
        match statement {
            Statement::Float => {
                let target = self.float_local();
                self.float(2);
                self.code().local_get(target).f64_add().local_set(target);
            }
            Statement::Store => {
                let field = at(self.rng.u32(..32));
                self.code().local_get(integer);
                self.integer(2);
                self.code().i32_store(field);
            }
            Statement::Call => {
                let callee = if self.rng.u8(..4) == 0 { LEAVES } else { self.index };
                let callee = self.rng.u32(..callee);
                self.code().local_get(integer);
                self.integer(1);
                self.code().call(callee).local_set(integer);
            }
            Statement::Temporary => {
                let target = self.float_local();
                self.point();
                self.code().local_tee(point).struct_get(POINT, 0);
                self.code().local_get(point).struct_get(POINT, 1).f64_mul().local_set(target);
                self.code().ref_null(HeapType::Concrete(POINT)).local_set(point);
            }
            Statement::Push => {
                self.code().local_get(integer);
                self.point();
                self.code().global_get(LIST).struct_new(NODE).local_tee(node).global_set(LIST);
            }
            Statement::Pop => {
                self.code().global_get(LIST).local_tee(node).struct_get(NODE, 0).local_set(integer);
                self.code().local_get(node).struct_get(NODE, 2).global_set(LIST);
            }
            _ => {
                self.integer(2);
                self.code().local_get(integer).i32_add().local_set(integer);
            }
        }
    }

    fn point(&mut self) {
        self.float(1);
        self.float(0);
        self.code().struct_new(POINT);
    }

    /// An integer expression that is at most `depth` operators deep.
    fn integer(&mut self, depth: u32) {
        let (local, small, choice) = (self.integer_local(), self.rng.u32(1..32), self.rng.u8(..8));
        if depth == 0 || choice == 0 {
            self.code().local_get(local);
            return;
        }
        self.integer(depth - 1);
        let mut code = self.code();
        match choice {
            1 => code.i32_load(at(small)),
            2 => code.i32_const(small as i32).i32_rotl(),
            3 => code.i32_const(small as i32).i32_shr_u(),
            4 => code.local_get(local).i32_mul(),
            5 => code.local_get(local).i32_xor(),
            6 => code.local_get(local).i32_sub(),
            _ => code.i32_const(small as i32).i32_add(),
        };
    }

    fn float(&mut self, depth: u32) {
        let (local, constant, choice) = (self.float_local(), self.rng.u8(1..), self.rng.u8(..5));
        if depth == 0 {
            self.code().local_get(local);
            return;
        }
        self.float(depth - 1);
        let mut code = self.code();
        match choice {
            0 => code.f64_sqrt(),
            1 => code.f64_const((f64::from(constant) / 16.0).into()).f64_mul(),
            2 => code.local_get(local).f64_div(),
            3 => code.local_get(local).f64_sub(),
            _ => code.local_get(local).f64_mul(),
        };
    }

    fn integer_local(&mut self) -> u32 {
        self.rng.u32(..self.integers)
    }

    fn float_local(&mut self) -> u32 {
        self.integers + self.rng.u32(..self.floats)
    }
}

fn at(field: u32) -> MemArg {
    MemArg { offset: u64::from(field) * 8, align: 2, target: Default::default(), ordering: None }
}
