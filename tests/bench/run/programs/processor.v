// A small processor with a multiplier and a register file, for yosys to synthesise.
module m(input clock, input reset, input [31:0] instruction, input [31:0] loaded,
         output reg [31:0] counter, output [31:0] address, output [31:0] stored);
  reg [31:0] registers [0:15];
  wire [31:0] left = registers[instruction[11:8]];
  wire [31:0] constant = {{16{instruction[31]}}, instruction[31:16]};
  wire [31:0] right = instruction[0] ? constant : registers[instruction[15:12]];
  reg [31:0] result;
  assign address = left + constant;
  assign stored = right;
  always @* case (instruction[3:1])
    0: result = left + right;
    1: result = left - right;
    2: result = left * right;
    3: result = left ^ right;
    4: result = left << right[4:0];
    5: result = $signed(left) >>> right[4:0];
    6: result = left < right;
    7: result = loaded;
  endcase
  always @(posedge clock) begin
    registers[instruction[7:4]] <= result;
    counter <= reset ? 0 : counter + (result == 0 ? constant : 4);
  end
endmodule
