// What libhexkiln_ep exports besides ONNX Runtime's entry points: the figures of a session.
//
// Open a report, give its id to a session as the provider option `report_id`, and read it at any
// time, even if the session could not be created. docs/usage.md lists the fields.
#pragma once

#include "hexkiln/hexkiln.h"

#ifdef __cplusplus
extern "C" {
#endif

#define HEXKILN_EP_NAME "HexkilnExecutionProvider"

// Begins the message of each error that the plugin gives ONNX Runtime.
#define HEXKILN_EP_ERROR_PREFIX "Hexkiln: "

// 0 if memory has run out.
HEXKILN_API uint64_t HexkilnEpOpenReport(void);

// One JSON object, valid until this thread's next call. Null if no such report is open.
HEXKILN_API const char* HexkilnEpReadReport(uint64_t id);

HEXKILN_API void HexkilnEpCloseReport(uint64_t id);

#ifdef __cplusplus
}
#endif
