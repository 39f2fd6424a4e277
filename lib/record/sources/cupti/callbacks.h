// What CUPTI calls. SharedState::Get must have come before any of these.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_CALLBACKS_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_CALLBACKS_H_

#include "record/sources/cupti/api.h"

namespace gpuprof::cupti {

struct SharedState;

void CUPTIAPI OnBufferRequested(uint8_t** data, size_t* size,
                                size_t* max_records);
void OnBufferCompleted(uint8_t* data, size_t size, size_t filled);
void CUPTIAPI OnEvent(void* user_data, CUpti_CallbackDomain domain,
                      CUpti_CallbackId id, const void* data);

// Asks for the few events that are wanted as long as gpuprof is subscribed.
void EnableEventCallbacks(const SharedState& shared);

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_CALLBACKS_H_
