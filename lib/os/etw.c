#include "os/platform.h"

#include "os/etw.h"

#include <errno.h>

#ifdef _WIN32

#include <windows.h>

#include <evntprov.h>

#ifdef _MSC_VER
#pragma comment(lib, "advapi32")
#endif

enum {
    WINDOWS_ETW_ENABLE = 1,
    WINDOWS_ETW_CAPTURE_STATE = 2,
    WINDOWS_ETW_SET_TRAITS = 2 /* older mingw-w64 lacks its name */
};

_Static_assert(sizeof(struct jscope_etw_guid) == sizeof(GUID) &&
                   sizeof(struct jscope_etw_event) == sizeof(EVENT_DESCRIPTOR) &&
                   sizeof(struct jscope_etw_data) == sizeof(EVENT_DATA_DESCRIPTOR),
               "the layouts must be those of Windows");

static void NTAPI windows_etw_control(const GUID *source, ULONG code, UCHAR level, ULONGLONG any,
                                      ULONGLONG all, EVENT_FILTER_DESCRIPTOR *filter, void *context)
{
    const struct jscope_etw_provider *provider = context;
    (void)source, (void)level, (void)any, (void)all, (void)filter;
    if (code == WINDOWS_ETW_ENABLE || code == WINDOWS_ETW_CAPTURE_STATE)
        provider->on_request(provider->context);
}

int jscope_etw_register(struct jscope_etw_provider *provider, const struct jscope_etw_guid *guid)
{
    ULONG result =
        EventRegister((const GUID *)guid, provider->on_request ? windows_etw_control : NULL,
                      provider, &provider->handle);
    if (result != ERROR_SUCCESS) {
        provider->handle = 0;
        return result == ERROR_OUTOFMEMORY || result == ERROR_NOT_ENOUGH_MEMORY ? -ENOMEM : -EIO;
    }
    if (provider->traits)
        EventSetInformation(provider->handle, (EVENT_INFO_CLASS)WINDOWS_ETW_SET_TRAITS,
                            (void *)provider->traits, provider->traits_size);
    return 0;
}

void jscope_etw_unregister(struct jscope_etw_provider *provider)
{
    if (provider->handle)
        EventUnregister(provider->handle);
    provider->handle = 0;
}

bool jscope_etw_is_wanted(const struct jscope_etw_provider *provider,
                          const struct jscope_etw_event *event)
{
    return provider->handle && EventEnabled(provider->handle, (const EVENT_DESCRIPTOR *)event);
}

bool jscope_etw_write(const struct jscope_etw_provider *provider,
                      const struct jscope_etw_event *event, struct jscope_etw_data *data,
                      uint32_t count)
{
    return EventWrite(provider->handle, (const EVENT_DESCRIPTOR *)event, count,
                      (EVENT_DATA_DESCRIPTOR *)data) == ERROR_SUCCESS;
}

#else

int jscope_etw_register(struct jscope_etw_provider *provider, const struct jscope_etw_guid *guid)
{
    (void)provider, (void)guid;
    return -ENOTSUP;
}

void jscope_etw_unregister(struct jscope_etw_provider *provider)
{
    (void)provider;
}

bool jscope_etw_is_wanted(const struct jscope_etw_provider *provider,
                          const struct jscope_etw_event *event)
{
    (void)provider, (void)event;
    return false;
}

bool jscope_etw_write(const struct jscope_etw_provider *provider,
                      const struct jscope_etw_event *event, struct jscope_etw_data *data,
                      uint32_t count)
{
    (void)provider, (void)event, (void)data, (void)count;
    return false;
}

#endif
