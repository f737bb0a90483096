// A cable of each kind, with a test at both of its ends: what goes into `near` comes out of `far`.
module cables (
    // Only the tests' sources and sinks use it.
    // verilator lint_off UNUSEDSIGNAL
    input logic clk,
    // verilator lint_on UNUSEDSIGNAL

    input  logic [7:0] gmii_near_txd, gmii_far_txd,
    input  logic       gmii_near_tx_en, gmii_far_tx_en, gmii_near_tx_er, gmii_far_tx_er,
    output logic [7:0] gmii_near_rxd, gmii_far_rxd,
    output logic       gmii_near_rx_dv, gmii_far_rx_dv, gmii_near_rx_er, gmii_far_rx_er,

    input  logic [63:0] xgmii_near_txd, xgmii_far_txd,
    input  logic [ 7:0] xgmii_near_txc, xgmii_far_txc,
    output logic [63:0] xgmii_near_rxd, xgmii_far_rxd,
    output logic [ 7:0] xgmii_near_rxc, xgmii_far_rxc,

    input  logic [255:0] near_tx_tdata, far_tx_tdata,
    input  logic [ 31:0] near_tx_tkeep, far_tx_tkeep,
    input  logic         near_tx_tlast, far_tx_tlast, near_tx_tvalid, far_tx_tvalid,
    output logic         near_tx_tready, far_tx_tready,
    output logic [255:0] near_rx_tdata, far_rx_tdata,
    output logic [ 31:0] near_rx_tkeep, far_rx_tkeep,
    output logic         near_rx_tlast, far_rx_tlast, near_rx_tvalid, far_rx_tvalid,
    input  logic         near_rx_tready, far_rx_tready
);
  assign {gmii_far_rxd, gmii_far_rx_dv, gmii_far_rx_er} = {gmii_near_txd, gmii_near_tx_en, gmii_near_tx_er};
  assign {gmii_near_rxd, gmii_near_rx_dv, gmii_near_rx_er} = {gmii_far_txd, gmii_far_tx_en, gmii_far_tx_er};

  assign {xgmii_far_rxd, xgmii_far_rxc} = {xgmii_near_txd, xgmii_near_txc};
  assign {xgmii_near_rxd, xgmii_near_rxc} = {xgmii_far_txd, xgmii_far_txc};

  assign {far_rx_tdata, far_rx_tkeep} = {near_tx_tdata, near_tx_tkeep};
  assign {far_rx_tlast, far_rx_tvalid, near_tx_tready} = {near_tx_tlast, near_tx_tvalid, far_rx_tready};
  assign {near_rx_tdata, near_rx_tkeep} = {far_tx_tdata, far_tx_tkeep};
  assign {near_rx_tlast, near_rx_tvalid, far_tx_tready} = {far_tx_tlast, far_tx_tvalid, near_rx_tready};
endmodule
