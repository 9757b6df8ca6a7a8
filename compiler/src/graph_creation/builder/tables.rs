//! Tables. The collector treats them as roots, so stores need no barrier.

use wasmparser::Operator::{self, *};
use wasmparser::ValType;

use super::Builder;
use crate::abi::context::{EXTENT_BASE, EXTENT_LENGTH};
use crate::abi::{Builtin, Trap};
use crate::ir::{Access, Region, Type, Value};
use crate::x64::Condition;

impl Builder<'_, '_, '_> {
    pub(super) fn table_operator(&mut self, operator: &Operator<'_>) -> bool {
        match *operator {
            TableGet { table } => {
                let index = self.pop();
                let element = self.load_table_element(table, index);
                self.push(element);
            }
            TableSet { table } => {
                let [index, element] = self.pop_array();
                let address = self.element_address(table, index);
                self.graph.store(element_access(), address, 0, element);
            }
            TableSize { table } => {
                let length = self.table_length(table);
                self.push_as_index(length, self.module.tables[table as usize].ty.table64);
            }
            TableGrow { table } => {
                let ty = self.graph[self.top()].ty;
                let arguments = self.builtin_arguments::<2>(&[table]);
                self.call_builtin_for(ty, Builtin::TableGrow, &arguments[..3]);
            }
            TableFill { table } => self.call_builtin_on::<3>(Builtin::TableFill, &[table]),
            TableCopy { dst_table, src_table } => {
                self.call_builtin_on::<3>(Builtin::TableCopy, &[dst_table, src_table])
            }
            TableInit { elem_index, table } => {
                self.call_builtin_on::<3>(Builtin::TableInit, &[table, elem_index])
            }
            ElemDrop { elem_index } => self.call_builtin_on::<0>(Builtin::ElemDrop, &[elem_index]),
            _ => return false,
        }
        true
    }

    pub(super) fn load_table_element(&mut self, table: u32, index: Value) -> Value {
        let ty =
            self.graph.type_of(ValType::Ref(self.module.tables[table as usize].ty.element_type));
        let address = self.element_address(table, index);
        self.graph.load(element_access(), ty, address, 0)
    }

    fn element_address(&mut self, table: u32, index: Value) -> [Value; 2] {
        let (wide, length) = (self.graph.widen(index), self.table_length(table));
        let fits = self.graph.compare(Condition::Below, wide, length);
        self.graph.check(fits, Trap::TableOutOfBounds);
        let place = self.module.layout.tables[table as usize];
        [self.graph.load_extent(place, EXTENT_BASE, false), index]
    }

    fn table_length(&mut self, table: u32) -> Value {
        let ty = self.module.tables[table as usize].ty;
        if ty.maximum == Some(ty.initial) {
            return self.graph.integer(Type::I64, ty.initial as i64);
        }
        self.graph.load_extent(self.module.layout.tables[table as usize], EXTENT_LENGTH, false)
    }
}

fn element_access() -> Access {
    Access::new(Region::Table, 4).scaled()
}
