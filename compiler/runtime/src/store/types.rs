//! Types as they are across modules: equivalent types share one descriptor.

use std::collections::HashMap;
use std::ops::Range;

use zonetop_compiler::Module;
use zonetop_compiler::abi::object::Shape;
use zonetop_compiler::wasmparser::{
    AbstractHeapType, CompositeInnerType, FieldType, HeapType, RefType, StorageType, ValType,
};

use crate::Error;
use crate::heap::Statics;
use crate::heap::object::{Descriptor, Kind, pointer};

/// The address of a descriptor in the same store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TypeId(pub u32);

impl TypeId {
    pub fn descriptor(&self) -> &Descriptor {
        // SAFETY: descriptors live as long as their store, and never change.
        unsafe { &*pointer(self.0) }
    }

    pub fn is_subtype_of(self, other: Self) -> bool {
        self.descriptor().ancestors[other.descriptor().depth as usize] == other.0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ValueType {
    Plain(ValType),
    Reference { nullable: bool, target: Target },
}

/// What a reference may refer to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    Abstract(AbstractHeapType),
    Concrete(TypeId),
    /// A member of the recursion group that is being looked up, by position.
    Recursive(u32),
}

impl ValueType {
    /// `known` has the module's types so far. Later ones are in the group that follows them.
    pub fn of(ty: ValType, known: &[TypeId]) -> Self {
        match ty {
            ValType::Ref(ty) => Self::of_reference(ty, known),
            _ => Self::Plain(ty),
        }
    }

    pub fn of_reference(ty: RefType, known: &[TypeId]) -> Self {
        let target = match ty.heap_type() {
            HeapType::Abstract { ty, .. } => Target::Abstract(ty),
            HeapType::Concrete(index) | HeapType::Exact(index) => {
                Target::of(index.as_module_index().expect("modules use their own indices"), known)
            }
        };
        Self::Reference { nullable: ty.is_nullable(), target }
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::Plain(ValType::V128) => 16,
            Self::Plain(ValType::I64 | ValType::F64) => 8,
            _ => 4,
        }
    }

    /// Whether values of this type may be heap objects.
    pub fn is_traced(self) -> bool {
        matches!(self, Self::Reference { target, .. } if target.top() != AbstractHeapType::Func)
    }

    pub fn is_subtype_of(self, other: Self) -> bool {
        match (self, other) {
            (
                Self::Reference { nullable, target },
                Self::Reference { nullable: or, target: to },
            ) => (or || !nullable) && target.is_subtype_of(to),
            _ => self == other,
        }
    }
}

impl Target {
    fn of(index: u32, known: &[TypeId]) -> Self {
        match known.get(index as usize) {
            Some(&id) => Self::Concrete(id),
            None => Self::Recursive(index - known.len() as u32),
        }
    }

    pub fn is_subtype_of(self, other: Self) -> bool {
        use AbstractHeapType::*;
        match (self, other) {
            (Self::Concrete(sub), Self::Concrete(of)) => sub.is_subtype_of(of),
            (Self::Abstract(None | NoFunc | NoExtern | NoExn), _) => self.top() == other.top(),
            (_, Self::Abstract(Eq)) => matches!(self.widened(), Eq | I31 | Struct | Array),
            (_, Self::Abstract(of)) => of == self.widened() || of == self.top(),
            _ => false,
        }
    }

    /// The nearest abstract supertype.
    fn widened(self) -> AbstractHeapType {
        match self {
            Self::Abstract(ty) => ty,
            Self::Concrete(id) => match id.descriptor().kind {
                Kind::Struct => AbstractHeapType::Struct,
                Kind::Array => AbstractHeapType::Array,
                _ => AbstractHeapType::Func,
            },
            Self::Recursive(_) => unreachable!("only keys have recursive targets"),
        }
    }

    fn top(self) -> AbstractHeapType {
        use AbstractHeapType::*;
        match self.widened() {
            Func | NoFunc => Func,
            Extern | NoExtern => Extern,
            Exn | NoExn => Exn,
            _ => Any,
        }
    }
}

/// Part of the spelling of a recursion group. Equivalent groups are spelled the same.
#[derive(PartialEq, Eq, Hash)]
enum Token {
    Type { is_final: bool, supertype: Option<Target> },
    Function { parameters: usize },
    Struct,
    Array,
    Mutable,
    Packed(StorageType),
    Value(ValueType),
}

pub struct Types {
    groups: HashMap<Vec<Token>, Vec<TypeId>>,
    /// The type of the objects that stand for the host's values.
    pub host: TypeId,
}

impl Types {
    pub fn new(statics: &mut Statics) -> Result<Self, Error> {
        let host = TypeId(statics.describe(Kind::Host, &Shape::Function, None)?);
        Ok(Self { groups: HashMap::new(), host })
    }

    /// The descriptor of each of the module's types.
    pub fn register(
        &mut self,
        module: &Module,
        statics: &mut Statics,
    ) -> Result<Vec<TypeId>, Error> {
        let mut known: Vec<TypeId> = Vec::with_capacity(module.shapes.len());
        for group in &module.recursion_groups {
            let key = spell(module, group.clone(), &known);
            if let Some(ids) = self.groups.get(&key) {
                known.extend(ids);
                continue;
            }
            for index in group.clone() {
                let shape = &module.shapes[index as usize];
                let kind = match shape {
                    Shape::Function => Kind::Function,
                    Shape::Struct { .. } => Kind::Struct,
                    Shape::Array { .. } => Kind::Array,
                };
                let parent = module.supertype(index).map(|parent| known[parent as usize]);
                let parent = parent.as_ref().map(TypeId::descriptor);
                known.push(TypeId(statics.describe(kind, shape, parent)?));
            }
            self.groups.insert(key, known[group.start as usize..].to_vec());
        }
        Ok(known)
    }
}

fn spell(module: &Module, group: Range<u32>, known: &[TypeId]) -> Vec<Token> {
    let value = |&ty: &ValType| Token::Value(ValueType::of(ty, known));
    let field = |field: &FieldType| {
        let ty = match &field.element_type {
            StorageType::Val(ty) => value(ty),
            &packed => Token::Packed(packed),
        };
        field.mutable.then_some(Token::Mutable).into_iter().chain([ty])
    };
    let mut tokens = Vec::new();
    for index in group {
        let ty = &module.types[index as usize];
        let supertype = module.supertype(index).map(|parent| Target::of(parent, known));
        tokens.push(Token::Type { is_final: ty.is_final, supertype });
        match &ty.composite_type.inner {
            CompositeInnerType::Func(ty) => {
                tokens.push(Token::Function { parameters: ty.params().len() });
                tokens.extend(ty.params().iter().chain(ty.results()).map(value));
            }
            CompositeInnerType::Struct(ty) => {
                tokens.push(Token::Struct);
                tokens.extend(ty.fields.iter().flat_map(field));
            }
            CompositeInnerType::Array(ty) => {
                tokens.push(Token::Array);
                tokens.extend(field(&ty.0));
            }
            CompositeInnerType::Cont(_) => unreachable!("validation refuses continuations"),
        }
    }
    tokens
}
