//! Structs, arrays, `i31`s, null and casts.
//!
//! Null is checked by the first access to an object, which faults.

use wasmparser::Operator::{self, *};
use wasmparser::{AbstractHeapType, HeapType, RefType, ValType};

use super::Builder;
use crate::abi::object::{ARRAY_ELEMENTS, ARRAY_LENGTH, Field, KIND_ARRAY, KIND_STRUCT};
use crate::abi::{Builtin, Trap};
use crate::ir::{Access, Binary, Node, Op, Region, Type, TypeTest, Value};
use crate::x64::Condition;

impl Builder<'_, '_, '_> {
    pub(super) fn object_operator(&mut self, operator: &Operator<'_>) -> bool {
        self.struct_operator(operator)
            || self.reference_operator(operator)
            || self.array_operator(operator)
    }

    fn struct_operator(&mut self, operator: &Operator<'_>) -> bool {
        match *operator {
            StructNew { struct_type_index: ty } | StructNewDefault { struct_type_index: ty } => {
                let fields = self.module.fields(ty);
                if matches!(operator, StructNewDefault { .. }) {
                    fields.iter().for_each(|field| self.push_default(field));
                }
                let object = self.new_object(ty, fields.len());
                self.push(object);
            }
            StructGet { struct_type_index: ty, field_index }
            | StructGetS { struct_type_index: ty, field_index }
            | StructGetU { struct_type_index: ty, field_index } => {
                let (object, field) = (self.pop(), &self.module.fields(ty)[field_index as usize]);
                let value = self.load_field(object, field, matches!(operator, StructGetS { .. }));
                self.push(value);
            }
            StructSet { struct_type_index: ty, field_index } => {
                let ([object, value], field) =
                    (self.pop_array(), &self.module.fields(ty)[field_index as usize]);
                self.graph.touches_heap = true;
                self.graph.store(
                    field_access(field),
                    [object, Value::NONE],
                    field.offset as i32,
                    value,
                );
            }
            _ => return false,
        }
        true
    }

    fn array_operator(&mut self, operator: &Operator<'_>) -> bool {
        match *operator {
            ArrayNew { array_type_index: ty } => {
                let [element, length] = self.pop_array();
                self.new_array(ty, length, element);
            }
            ArrayNewDefault { array_type_index: ty } => {
                self.push_default(&self.module.element(ty));
                let [length, element] = self.pop_array();
                self.new_array(ty, length, element);
            }
            ArrayNewFixed { array_type_index: ty, array_size } => {
                let array = self.new_object(ty, array_size as usize);
                self.push(array);
            }
            ArrayNewData { array_type_index: ty, array_data_index: segment } => {
                let arguments = self.builtin_arguments::<2>(&[ty, segment]);
                self.call_builtin_for(Type::Ref, Builtin::ArrayNewData, &arguments[..4]);
            }
            ArrayNewElem { array_type_index: ty, array_elem_index: segment } => {
                let arguments = self.builtin_arguments::<2>(&[ty, segment]);
                self.call_builtin_for(Type::Ref, Builtin::ArrayNewElem, &arguments[..4]);
            }
            ArrayInitData { array_type_index: ty, array_data_index: segment } => {
                self.array_init(Builtin::ArrayInitData, ty, segment);
            }
            ArrayInitElem { array_type_index: ty, array_elem_index: segment } => {
                self.array_init(Builtin::ArrayInitElem, ty, segment);
            }
            ArrayLen => {
                let array = self.pop();
                let length = self.array_length(array);
                self.push(length);
            }
            ArrayGet { array_type_index: ty }
            | ArrayGetS { array_type_index: ty }
            | ArrayGetU { array_type_index: ty } => {
                let (address, element) = (self.pop_array(), self.module.element(ty));
                let access = self
                    .element_access(&element, address)
                    .signed(matches!(operator, ArrayGetS { .. }));
                let value =
                    self.graph.load(access, self.graph.type_of_storage(element.ty), address, 0);
                self.push(value);
            }
            ArraySet { array_type_index: ty } => {
                let [array, index, value] = self.pop_array();
                let access = self.element_access(&self.module.element(ty), [array, index]);
                self.graph.store(access, [array, index], 0, value);
            }
            ArrayFill { array_type_index: ty } => self.array_fill(self.module.element(ty)),
            ArrayCopy { array_type_index_dst: ty, .. } => self.array_copy(self.module.element(ty)),
            _ => return false,
        }
        true
    }

    fn reference_operator(&mut self, operator: &Operator<'_>) -> bool {
        match *operator {
            RefNull { hty } => {
                let ty = RefType::new(true, hty).expect("validation has built this type");
                self.apply(|graph, []| graph.constant(graph.type_of(ValType::Ref(ty)), 0));
            }
            RefIsNull => self.apply(|graph, [x]| graph.compare_with(Condition::Equal, x, 0)),
            RefEq => self.compare(Condition::Equal),
            RefAsNonNull => self.graph.check(self.top(), Trap::NullReference),
            AnyConvertExtern | ExternConvertAny => {}
            RefI31 => self.apply(|graph, [x]| graph.append(Node::new(Op::MakeI31, Type::Ref, [x]))),
            I31GetS => self.i31_value(Binary::ShiftRightSigned),
            I31GetU => self.i31_value(Binary::ShiftRightUnsigned),
            BrOnNull { relative_depth } => {
                let reference = self.pop();
                let is_null = self.graph.compare_with(Condition::Equal, reference, 0);
                self.branch_if(is_null, relative_depth);
                self.push(reference);
            }
            BrOnNonNull { relative_depth } => {
                let is_set = self.graph.compare_with(Condition::NotEqual, self.top(), 0);
                self.branch_if(is_set, relative_depth);
                self.pop();
            }
            RefTestNonNull { hty } | RefTestNullable { hty } => {
                let passes = self.test_top(hty, matches!(operator, RefTestNullable { .. }));
                self.apply(|_, [_]| passes);
            }
            RefCastNonNull { hty } | RefCastNullable { hty } => {
                let passes = self.test_top(hty, matches!(operator, RefCastNullable { .. }));
                self.graph.check(passes, Trap::CastFailure);
            }
            BrOnCast { relative_depth, to_ref_type, .. } => {
                let passes = self.test_top(to_ref_type.heap_type(), to_ref_type.is_nullable());
                self.branch_if(passes, relative_depth);
            }
            BrOnCastFail { relative_depth, to_ref_type, .. } => {
                let passes = self.test_top(to_ref_type.heap_type(), to_ref_type.is_nullable());
                let fails = self.graph.compare_with(Condition::Equal, passes, 0);
                self.branch_if(fails, relative_depth);
            }
            _ => return false,
        }
        true
    }

    /// An object made from the top `fields` operands.
    pub(super) fn new_object(&mut self, shape: u32, fields: usize) -> Value {
        self.graph.touches_heap = true;
        self.consume(Op::New, Type::Ref, self.module.canonical_shape(shape), fields)
    }

    fn new_array(&mut self, ty: u32, length: Value, element: Value) {
        self.graph.touches_heap = true;
        let node = Node::new(Op::NewArray, Type::Ref, [length, element]);
        let array = self.graph.emit(node.with_imm(self.module.canonical_shape(ty)));
        self.push(array);
    }

    fn push_default(&mut self, field: &Field) {
        self.apply(|graph, []| graph.constant(graph.type_of_storage(field.ty), 0));
    }

    pub(super) fn load_field(&mut self, object: Value, field: &Field, signed: bool) -> Value {
        let ty = self.graph.type_of_storage(field.ty);
        self.graph.load(
            field_access(field).signed(signed),
            ty,
            [object, Value::NONE],
            field.offset as i32,
        )
    }

    fn array_length(&mut self, array: Value) -> Value {
        let access = Access::new(Region::Field, 4).trapping(true).immutable(true);
        self.graph.load(access, Type::I32, [array, Value::NONE], ARRAY_LENGTH as i32)
    }

    /// Checks the index, and says how the element is accessed.
    fn element_access(&mut self, element: &Field, [array, index]: [Value; 2]) -> Access {
        let length = self.array_length(array);
        let fits = self.graph.compare(Condition::Below, index, length);
        self.graph.check(fits, Trap::ArrayOutOfBounds);
        self.graph.touches_heap = true;
        Access::new(Region::Element, element.bytes()).immutable(!element.mutable)
    }

    fn array_init(&mut self, builtin: Builtin, ty: u32, segment: u32) {
        self.graph.check(self.stack[self.stack.len() - 4], Trap::NullReference);
        self.call_builtin_on::<4>(builtin, &[ty, segment]);
    }

    fn array_fill(&mut self, element: Field) {
        let [array, start, value, count] = self.pop_array();
        let length = self.array_length(array);
        let (offset, bytes) = self.checked_bytes(&element, length, start, count);
        let holds_references = self.index_constant(element.traced.into());
        // The pattern hides a reference from the collector, so it must not be shared or hoisted
        // across a safepoint. The memory optimizer makes it, after those phases.
        self.graph.touches_heap = true;
        self.graph.append_pooled(
            Op::Call(crate::ir::Callee::Builtin(Builtin::FillArray)),
            Type::Void,
            element.bytes(),
            &[array, offset, bytes, holds_references, value],
        );
    }

    fn array_copy(&mut self, element: Field) {
        let [to, to_start, from, from_start, count] = self.pop_array();
        let (to_length, from_length) = (self.array_length(to), self.array_length(from));
        let (to_offset, bytes) = self.checked_bytes(&element, to_length, to_start, count);
        let (from_offset, _) = self.checked_bytes(&element, from_length, from_start, count);
        let builtin = if element.traced { Builtin::MoveReferences } else { Builtin::MoveBytes };
        self.call_builtin(builtin, &[to, to_offset, from, from_offset, bytes]);
    }

    /// Checks a range of elements, and gives its offset in the array and its size.
    fn checked_bytes(
        &mut self,
        element: &Field,
        length: Value,
        start: Value,
        count: Value,
    ) -> (Value, Value) {
        self.graph.check_range(start, count, length, Trap::ArrayOutOfBounds);
        // No array is as large as 4 GiB, so 32 bits are enough.
        let [start, bytes] =
            [start, count].map(|n| self.graph.binary_with(Binary::Mul, n, element.bytes().into()));
        (self.graph.binary_with(Binary::Add, start, ARRAY_ELEMENTS.into()), bytes)
    }

    fn i31_value(&mut self, shift: Binary) {
        self.graph.check(self.top(), Trap::NullReference);
        self.apply(|graph, [x]| graph.binary_with(shift, x, 1));
    }

    /// Whether the top operand is an instance of `target`.
    fn test_top(&mut self, target: HeapType, is_nullable: bool) -> Value {
        use AbstractHeapType::*;
        let input =
            self.scan.casts[self.scan.casts.partition_point(|cast| cast.position < self.position)];
        let (graph, reference) = (&mut *self.graph, self.stack[self.stack.len() - 1]);
        let mut test = |by_kind, imm| {
            let if_null = input.may_be_null.then_some(is_nullable);
            let test = TypeTest { if_null, may_be_i31: input.may_be_i31, by_kind };
            graph.emit(Node::new(Op::TypeTest(test), Type::I32, [reference]).with_imm(imm))
        };
        let ty = match target {
            HeapType::Abstract { ty, .. } => ty,
            HeapType::Concrete(index) | HeapType::Exact(index) => {
                let index = index.as_module_index().expect("operators name types by their index");
                return test(false, self.module.canonical_shape(index));
            }
        };
        let others = match ty {
            Struct => return test(true, KIND_STRUCT),
            Array => return test(true, KIND_ARRAY),
            Any | Func | Extern | Exn | Cont if is_nullable => return graph.integer(Type::I32, 1),
            Any | Func | Extern | Exn | Cont => {
                return graph.compare_with(Condition::NotEqual, reference, 0);
            }
            Eq => {
                let (is_struct, is_array) = (test(true, KIND_STRUCT), test(true, KIND_ARRAY));
                graph.binary(Binary::Or, is_struct, is_array)
            }
            _ if is_nullable => graph.compare_with(Condition::Equal, reference, 0),
            _ => graph.integer(Type::I32, 0),
        };
        if !matches!(ty, Eq | I31) {
            return others;
        }
        let is_i31 = graph.binary_with(Binary::And, reference, 1);
        graph.binary(Binary::Or, is_i31, others)
    }
}

fn field_access(field: &Field) -> Access {
    Access::new(Region::Field, field.bytes()).trapping(true).immutable(!field.mutable)
}
