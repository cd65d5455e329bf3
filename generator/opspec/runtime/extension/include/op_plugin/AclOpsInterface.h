// In op-plugin this header declares every op. Here each op's declarations are in extension/ops/, and the build puts
// them before its sources, so that a change to one op recompiles no other.
#pragma once
