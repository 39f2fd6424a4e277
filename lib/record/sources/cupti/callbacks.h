// The callbacks that gpuprof registers with CUPTI. They run on the program's
// threads or on CUPTI's, and SharedState::Get must have been called first.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_CALLBACKS_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_CALLBACKS_H_

#include "record/sources/cupti/api.h"

namespace gpuprof::cupti {

struct SharedState;

// The activity API's buffer callbacks.
void CUPTIAPI OnBufferRequested(uint8_t** data, size_t* size,
                                size_t* max_records);
void OnBufferCompleted(uint8_t* data, size_t size, size_t filled);
// The subscriber's callback, for API calls, resource events and fatal errors.
void CUPTIAPI OnEvent(void* user_data, CUpti_CallbackDomain domain,
                      CUpti_CallbackId id, const void* data);

// Enables the callbacks that are needed for as long as gpuprof is subscribed:
// fatal errors, cuInit, context creation and cudaDeviceReset.
void EnableEventCallbacks(const SharedState& shared);

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_CALLBACKS_H_
