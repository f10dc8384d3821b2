/* The API is in https://grafana.com/docs/pyroscope/latest/reference-server-api/.
 *
 * libcurl is loaded on first use, because its thirty libraries would slow the start of every other
 * command. */
#include "record/push_request.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/message.h"
#include "base/number.h"

#define LIBRARY "libcurl.so.4"

enum {
    CONNECT_SECONDS = 10,
    REQUEST_SECONDS = 30,
    LONGEST_SECRET = 16384,
    ANSWER_SIZE = 256
};

static struct {
    __typeof__(curl_easy_init) *easy_init;
    CURLcode (*easy_setopt)(CURL *handle, CURLoption option, ...);
    CURLcode (*easy_getinfo)(CURL *handle, CURLINFO info, ...);
    __typeof__(curl_easy_perform) *easy_perform;
    __typeof__(curl_easy_cleanup) *easy_cleanup;
    __typeof__(curl_easy_escape) *easy_escape;
    __typeof__(curl_easy_strerror) *easy_strerror;
    __typeof__(curl_slist_append) *slist_append;
    __typeof__(curl_slist_free_all) *slist_free_all;
    __typeof__(curl_free) *free;
} curl;

#define FIND(library, name) (curl.name = (__typeof__(curl.name))dlsym(library, "curl_" #name))

static bool load_library(void)
{
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    if (library && FIND(library, easy_init) && FIND(library, easy_setopt) &&
        FIND(library, easy_getinfo) && FIND(library, easy_perform) && FIND(library, easy_cleanup) &&
        FIND(library, easy_escape) && FIND(library, easy_strerror) && FIND(library, slist_append) &&
        FIND(library, slist_free_all) && FIND(library, free))
        return true;
    message_fail("--push needs libcurl (libcurl4 in Debian): %s", dlerror());
    return false;
}

/* ---- Credentials ---- */

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static bool fits_in_header(const char *text)
{
    for (; *text; text++)
        if ((unsigned char)*text < ' ' || *text == 0x7f)
            return false;
    return true;
}

/* Leaves `secret` empty if there is none. The file is read each time, since secrets are rotated. */
static bool read_secret(char secret[LONGEST_SECRET], char reason[PUSH_REASON_SIZE])
{
    const char *path = setting(PUSH_AUTH_FILE), *given = setting(PUSH_AUTH);
    FILE *file = path ? fopen(path, "re") : NULL;
    if (path && !file) {
        snprintf(reason, PUSH_REASON_SIZE, "cannot read %s, which " PUSH_AUTH_FILE " names: %s",
                 path, strerror(errno));
        return false;
    }
    size_t length = file ? fread(secret, 1, LONGEST_SECRET - 1, file)
                         : (size_t)snprintf(secret, LONGEST_SECRET, "%s", given ? given : "");
    if (file)
        fclose(file);
    bool is_whole = length < LONGEST_SECRET - 1;
    while (is_whole && length && (secret[length - 1] == '\n' || secret[length - 1] == '\r'))
        length--;
    secret[is_whole ? length : 0] = '\0';
    if (is_whole && (length || !path) && fits_in_header(secret))
        return true;
    snprintf(reason, PUSH_REASON_SIZE,
             "%s must hold one line, USER:PASSWORD or a token, of under 16 KiB",
             path ? path : PUSH_AUTH);
    return false;
}

bool push_request_prepare(const struct push_options *options)
{
    char secret[LONGEST_SECRET], reason[PUSH_REASON_SIZE];
    const char *tenant = setting(PUSH_TENANT);
    if (!read_secret(secret, reason))
        message_fail("%s", reason);
    else if (tenant && !fits_in_header(tenant))
        message_fail(PUSH_TENANT " must be one line of text");
    else if (load_library()) {
        if (*secret && strncmp(options->url, "http://", strlen("http://")) == 0)
            message_warn("the credentials go to %s unencrypted; use https://", options->url);
        return true;
    }
    return false;
}

/* ---- The request ---- */

static char *make_url(CURL *handle, const struct push_options *options,
                      const struct pushed_profile *profile)
{
    static const char endpoint[] = "/ingest";
    size_t length = strlen(options->url);
    while (options->url[length - 1] == '/')
        length--;
    if (strncmp(options->url + length - strlen(endpoint), endpoint, strlen(endpoint)) == 0 &&
        options->url[length - strlen(endpoint) - 1] != '/')
        length -= strlen(endpoint);
    char *name = push_series_name(options), *escaped = curl.easy_escape(handle, name, 0);
    char rate[40] = "";
    if (profile->rate)
        snprintf(rate, sizeof rate, "&sampleRate=%" PRIu64, profile->rate);
    char *url =
        xformat("%.*s%s?name=%s&from=%" PRIu64 "&until=%" PRIu64 "&format=pprof&spyName=jitscope%s",
                (int)length, options->url, endpoint, escaped ? escaped : "", profile->from,
                profile->until, rate);
    curl.free(escaped);
    free(name);
    return url;
}

static struct curl_slist *add_header(struct curl_slist *headers, const char *start,
                                     const char *value)
{
    char *line = xformat("%s%s", start, value);
    headers = curl.slist_append(headers, line);
    free(line);
    return headers;
}

/* The caller frees the headers after the request. */
static struct curl_slist *set_headers(CURL *handle, const char *secret)
{
    struct curl_slist *headers = add_header(NULL, "Content-Type: ", "application/octet-stream");
    headers = add_header(headers, "Expect:", ""); /* which would cost a round trip */
    if (setting(PUSH_TENANT))
        headers = add_header(headers, "X-Scope-OrgID: ", setting(PUSH_TENANT));
    if (strchr(secret, ':'))
        curl.easy_setopt(handle, CURLOPT_USERPWD, secret);
    else if (*secret)
        headers = add_header(headers, "Authorization: Bearer ", secret);
    curl.easy_setopt(handle, CURLOPT_HTTPHEADER, headers);
    curl.easy_setopt(handle, CURLOPT_USERAGENT, "jitscope");
    return headers;
}

/* Keeps the start of the server's answer. */
static size_t take_answer(char *bytes, size_t size, size_t count, void *context)
{
    char *answer = context;
    size_t used = strlen(answer);
    memcpy(answer + used, bytes, number_min(size * count, ANSWER_SIZE - 1 - used));
    return size * count;
}

/* Redirects are not followed, so the credentials go nowhere else. */
static enum push_result perform(CURL *handle, char reason[PUSH_REASON_SIZE])
{
    char answer[ANSWER_SIZE] = "", problem[CURL_ERROR_SIZE] = "";
    curl.easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl.easy_setopt(handle, CURLOPT_TIMEOUT, (long)REQUEST_SECONDS);
    curl.easy_setopt(handle, CURLOPT_WRITEFUNCTION, take_answer);
    curl.easy_setopt(handle, CURLOPT_WRITEDATA, answer);
    curl.easy_setopt(handle, CURLOPT_ERRORBUFFER, problem);
    if (setting("SSL_CERT_FILE"))
        curl.easy_setopt(handle, CURLOPT_CAINFO, setting("SSL_CERT_FILE"));
    CURLcode code = curl.easy_perform(handle);
    curl.easy_setopt(handle, CURLOPT_ERRORBUFFER, NULL);
    if (code != CURLE_OK) {
        bool is_distrusted = code == CURLE_PEER_FAILED_VERIFICATION;
        snprintf(reason, PUSH_REASON_SIZE, "%s%s", *problem ? problem : curl.easy_strerror(code),
                 is_distrusted ? "; for a private authority, set SSL_CERT_FILE" : "");
        return is_distrusted || code == CURLE_URL_MALFORMAT ? PUSH_REFUSED : PUSH_TRY_AGAIN;
    }
    long status = 0;
    curl.easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
    if (status / 100 == 2)
        return PUSH_TAKEN;
    answer[strcspn(answer, "\r\n")] = '\0';
    snprintf(reason, PUSH_REASON_SIZE, "the server answered %ld%s%s%s", status, *answer ? ": " : "",
             answer,
             status == 401 || status == 403 ? "; check " PUSH_AUTH " and " PUSH_TENANT : "");
    return status == 408 || status == 429 || status / 100 == 5 ? PUSH_TRY_AGAIN : PUSH_REFUSED;
}

enum push_result push_request_send(const struct push_options *options,
                                   const struct pushed_profile *profile,
                                   char reason[PUSH_REASON_SIZE])
{
    char secret[LONGEST_SECRET];
    if (!read_secret(secret, reason))
        return PUSH_TRY_AGAIN;
    CURL *handle = curl.easy_init();
    if (!handle) {
        snprintf(reason, PUSH_REASON_SIZE, "libcurl could not start");
        return PUSH_TRY_AGAIN;
    }
    char *url = make_url(handle, options, profile);
    struct curl_slist *headers = set_headers(handle, secret);
    curl.easy_setopt(handle, CURLOPT_URL, url);
    curl.easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)profile->size);
    curl.easy_setopt(handle, CURLOPT_POSTFIELDS, profile->bytes);
    enum push_result result = perform(handle, reason);
    curl.easy_cleanup(handle);
    curl.slist_free_all(headers);
    free(url);
    return result;
}
