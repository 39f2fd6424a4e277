// Calls each part of NVTX's C API a fixed number of times, so the tests know
// the expected counts. With the argument "lengths" it emits only payload
// strings with explicit lengths. Any other argument adds incorrect calls.
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtPayload.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static nvtxEventAttributes_t Named(const char* name) {
  nvtxEventAttributes_t event = {.version = NVTX_VERSION,
                                 .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                 .messageType = NVTX_MESSAGE_TYPE_ASCII};
  event.message.ascii = name;
  return event;
}

static void* EndElsewhere(void* range) {
  nvtxNameOsThreadW(gettid(), L"helper");
  nvtxNameOsThreadA(getpid(), "named by helper");
  nvtxRangePushA("on helper");
  nvtxRangeEnd(*(nvtxRangeId_t*)range);
  nvtxRangePop();
  return NULL;
}

static void Plain(void) {
  for (int i = 0; i < 100; ++i) {
    nvtxRangePushA("outer");
    for (int j = 0; j < 3; ++j) {
      nvtxRangePushW(L"gr\u00f6\u00dfe \u20ac \U0001F600");
      nvtxRangePop();
    }
    nvtxMarkA("mark");
    nvtxRangePop();
  }
  nvtxRangeId_t range = nvtxRangeStartA("across threads");
  pthread_t thread;
  pthread_create(&thread, NULL, EndElsewhere, &range);
  pthread_join(thread, NULL);
}

static void WithAttributes(nvtxDomainHandle_t domain) {
  nvtxEventAttributes_t event = Named("");
  event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  event.message.registered = nvtxDomainRegisterStringA(domain, "outer");
  event.category = 7;
  event.colorType = NVTX_COLOR_ARGB;
  event.color = 0xFF76B900;
  event.payloadType = NVTX_PAYLOAD_TYPE_INT32;
  nvtxDomainNameCategoryA(domain, 7, "disk");
  for (int i = -2; i < 5; ++i) {
    event.payload.iValue = i;
    nvtxDomainRangePushEx(domain, &event);
    nvtxDomainRangePop(domain);
  }
  event = Named("request");
  event.category = 8;
  event.payloadType = NVTX_PAYLOAD_TYPE_DOUBLE;
  event.payload.dValue = 0.25;
  nvtxDomainRangeEnd(domain, nvtxDomainRangeStartEx(domain, &event));
  event.message.ascii = "loss";
  nvtxDomainMarkEx(domain, &event);
}

// Each domain has its own push/pop stack, so these ranges need not nest.
static void Interleaved(nvtxDomainHandle_t domain) {
  const nvtxEventAttributes_t second = Named("second");
  for (int i = 0; i < 5; ++i) {
    nvtxRangePushA("first");
    const int depth = nvtxDomainRangePushEx(domain, &second);
    const int inner = nvtxRangePushA("third");
    const int popped = nvtxRangePop();
    nvtxRangePop();
    nvtxDomainRangePop(domain);
    if (i == 0) printf("depths %d %d %d\n", depth, inner, popped);
  }
}

// Ranges whose name comes from a payload with a registered schema.
static void Structured(nvtxDomainHandle_t domain) {
  struct Read {
    uint64_t bytes;
    const char* what;
  } read = {4096, "read block"};
  const nvtxPayloadSchemaEntry_t entries[] = {
      {.type = NVTX_PAYLOAD_ENTRY_TYPE_UINT64, .name = "bytes"},
      {.flags = NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE |
                NVTX_PAYLOAD_ENTRY_FLAG_POINTER,
       .type = NVTX_PAYLOAD_ENTRY_TYPE_CSTRING,
       .name = "what",
       .offset = offsetof(struct Read, what)}};
  const nvtxPayloadSchemaAttr_t schema = {
      .fieldMask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE |
                   NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_FLAGS |
                   NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
                   NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES |
                   NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_STATIC_SIZE,
      .type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC,
      .flags = NVTX_PAYLOAD_SCHEMA_FLAG_RANGE_PUSHPOP,
      .entries = entries,
      .numEntries = 2,
      .payloadStaticSize = sizeof(read)};
  const nvtxPayloadData_t data = {nvtxPayloadSchemaRegister(domain, &schema),
                                  sizeof(read), &read};
  for (int i = 0; i < 4; ++i) {
    nvtxRangePushPayload(domain, &data, 1);
    nvtxRangePopPayload(domain, &data, 1);
  }
}

// Emits a mark whose text has an explicit length of 4 and no terminator there.
// `flags` selects how the schema gives the length: as a fixed size, which is
// then `detail`, or in another entry, whose index is then `detail`.
static void MarkWithText(const char* schema_name, uint64_t flags,
                         uint64_t detail) {
  const struct Text {
    const char* text;
    uint32_t length;
  } text = {"four and more", 4};
  const nvtxPayloadSchemaEntry_t entries[] = {
      {.flags = NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE |
                NVTX_PAYLOAD_ENTRY_FLAG_POINTER | flags,
       .type = NVTX_PAYLOAD_ENTRY_TYPE_CSTRING,
       .arrayOrUnionDetail = detail},
      {.type = NVTX_PAYLOAD_ENTRY_TYPE_UINT32,
       .offset = offsetof(struct Text, length)}};
  const nvtxPayloadSchemaAttr_t schema = {
      .fieldMask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NAME |
                   NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE |
                   NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
                   NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES,
      .name = schema_name,
      .type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC,
      .entries = entries,
      .numEntries = 2};
  const nvtxPayloadData_t data = {nvtxPayloadSchemaRegister(NULL, &schema),
                                  sizeof(text), &text};
  nvtxMarkPayload(NULL, &data, 1);
}

// Makes incorrect NVTX calls, which a profiler must survive. Also pushes 50
// ranges whose names differ only in their ids, like those of PyTorch's
// emit_nvtx().
static void Mistakes(void) {
  printf("a pop too many %d\n", nvtxRangePop());
  nvtxRangePushA(NULL);
  nvtxRangePushEx(NULL);
  nvtxEventAttributes_t cut = Named("beyond its size");
  cut.size = offsetof(nvtxEventAttributes_t, messageType);
  nvtxRangePushEx(&cut);
  for (int i = 0; i < 3; ++i) nvtxRangePop();
  nvtxRangeEnd(123456789);
  char name[64];
  for (int i = 0; i < 50; ++i) {
    snprintf(name, sizeof(name), "aten::mm, seq = %d, op_id = %d", i, i);
    nvtxRangePushA(name);
    nvtxRangePop();
  }
  nvtxRangePushA("never popped");
}

int main(int argc, char** argv) {
  if (argc > 1 && strcmp(argv[1], "lengths") == 0) {
    MarkWithText("fixed", NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_FIXED_SIZE, 4);
    MarkWithText("counted", NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_LENGTH_INDEX, 1);
    return 0;
  }
  nvtxDomainHandle_t domain = nvtxDomainCreateW(L"io");
  Plain();
  WithAttributes(domain);
  Interleaved(domain);
  Structured(domain);
  if (argc > 1) Mistakes();
  return 0;
}
