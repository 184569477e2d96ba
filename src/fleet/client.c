#include "fleet/client.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/library.h"
#include "base/memory.h"
#include "base/text.h"
#include "formats/clean_text.h"
#include <errno.h>
#include <string.h>
#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

enum {
    CONNECT_SECONDS = 10,
    REQUEST_SECONDS = 30,
    SECRET_LIMIT = 64 << 10,
    ANSWER_LIMIT = 200
};

#define CURL_FUNCTIONS(X) \
    X(easy_init) \
    X(easy_cleanup) \
    X(easy_setopt) \
    X(easy_perform) X(easy_getinfo) X(easy_strerror) X(slist_append) X(slist_free_all)
#define DECLARE_FUNCTION(name) __typeof__(curl_##name) *(name);
#define NAME_FUNCTION(name) {"curl_" #name, &client->curl.name},

struct client {
    struct {
        CURL_FUNCTIONS(DECLARE_FUNCTION)
    } curl;
    CURL *handle;
    struct client_options options;
    char *url;
    struct buffer answer; /* its beginning */
    char failure[CURL_ERROR_SIZE];
};

static bool is_given(struct secret secret)
{
    return secret.value || secret.path;
}

static struct error *check_header_value(const char *value, const char *what)
{
    for (const char *next = value; *next; next++)
        if ((uint8_t)*next < ' ')
            return error_create("%s must be one line of text", what);
    return *value ? NULL : error_create("%s is empty", what);
}

/* The text without the white space around it, however the file was saved. */
static struct error *read_secret(struct secret secret, const char *what, char **value)
{
    AUTO(buffer_deinit) struct buffer raw = {0};
    AUTO(buffer_deinit) struct buffer cleaned = {0};
    if (secret.path)
        TRY(error_wrap(file_read(secret.path, SECRET_LIMIT, &raw), "%s", what));
    else
        buffer_append_string(&raw, secret.value);
    const uint8_t *bytes = raw.bytes;
    size_t size = raw.size;
    TRY(error_wrap(clean_text(&bytes, &size, &cleaned), "%s", what));
    const char *text = buffer_string(bytes == raw.bytes ? &raw : &cleaned);
    text += strspn(text, " \t\n");
    size_t length = strlen(text);
    while (length && strchr(" \t\n", text[length - 1]))
        length--;
    *value = memory_copy(text, length);
    return check_header_value(*value, what);
}

/* Sets the credentials, and leaves in *secret what a message must not show. */
static struct error *authorise(struct client *client, char **secret)
{
    if (is_given(client->options.token)) {
        TRY(read_secret(client->options.token, "the token", secret));
        client->curl.easy_setopt(client->handle, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        client->curl.easy_setopt(client->handle, CURLOPT_XOAUTH2_BEARER, *secret);
    } else if (is_given(client->options.basic)) {
        TRY(read_secret(client->options.basic, "the user and password", secret));
        if (!strchr(*secret, ':'))
            return error_create("the user and password must be given as USER:PASSWORD");
        client->curl.easy_setopt(client->handle, CURLOPT_HTTPAUTH, CURLAUTH_BASIC);
        client->curl.easy_setopt(client->handle, CURLOPT_USERPWD, *secret);
    }
    return NULL;
}

static const char *host_of(const char *url)
{
    return strstr(url, "://") + strlen("://");
}

static struct error *check_options(const struct client_options *options)
{
    if (strchr(options->url, '@'))
        return error_remedy(
            error_usage("credentials in the URL would show in the list of processes"),
            "use --basic-auth-file or FOOTFALL_PUSH_BASIC_AUTH");
    if (!text_starts_with(options->url, "http://") && !text_starts_with(options->url, "https://"))
        return error_usage("the URL to push to must begin with http:// or https://");
    if (!strcspn(host_of(options->url), "/:") || strpbrk(options->url, " ?#"))
        return error_usage("the URL to push to must be like https://HOST[:PORT][/PREFIX]");
    if (is_given(options->token) && is_given(options->basic))
        return error_usage("give a token, or a user and password, but not both");
    if (options->ca_file && access(options->ca_file, R_OK) < 0)
        return error_errno(errno, "cannot read %s", options->ca_file);
    return options->tenant ? check_header_value(options->tenant, "the tenant") : NULL;
}

static size_t keep_answer(const char *bytes, size_t one, size_t size, void *context)
{
    struct buffer *answer = context;
    buffer_append(answer, bytes, MIN(size, ANSWER_LIMIT - answer->size));
    return size;
}

static int check_cancelled(void *cancelled, curl_off_t to_receive, curl_off_t received,
                           curl_off_t to_send, curl_off_t sent)
{
    return atomic_load((atomic_bool *)cancelled);
}

/* Redirects are not followed, so credentials go to this server alone. */
static void configure(struct client *client)
{
    __auto_type set = client->curl.easy_setopt;
    CURL *handle = client->handle;
    set(handle, CURLOPT_URL, client->url);
    set(handle, CURLOPT_USERAGENT, "footfall/" FOOTFALL_VERSION);
    set(handle, CURLOPT_NOSIGNAL, 1L);
    set(handle, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    set(handle, CURLOPT_TIMEOUT, (long)REQUEST_SECONDS);
    set(handle, CURLOPT_SSL_VERIFYPEER, 1L);
    set(handle, CURLOPT_SSL_VERIFYHOST, 2L);
    set(handle, CURLOPT_ERRORBUFFER, client->failure);
    set(handle, CURLOPT_WRITEFUNCTION, keep_answer);
    set(handle, CURLOPT_WRITEDATA, &client->answer);
    set(handle, CURLOPT_XFERINFOFUNCTION, check_cancelled);
    set(handle, CURLOPT_NOPROGRESS, 0L);
    if (client->options.ca_file) {
        set(handle, CURLOPT_CAINFO, client->options.ca_file);
        set(handle, CURLOPT_CAPATH, NULL);
    }
}

static struct error *start(struct client *client)
{
    const struct library_symbol symbols[] = {CURL_FUNCTIONS(NAME_FUNCTION)};
    TRY(library_load("libcurl.so.4", "libcurl4", symbols, COUNT_OF(symbols)));
    client->handle = client->curl.easy_init();
    if (!client->handle)
        return error_create("cannot start libcurl");
    configure(client);
    AUTO_FREE char *secret = NULL;
    return authorise(client, &secret);
}

struct error *client_create(const struct client_options *options, struct client **client)
{
    TRY(check_options(options));
    int length = (int)strlen(options->url);
    while (options->url[length - 1] == '/')
        length--;
    *client = MEMORY_NEW(struct client);
    (*client)->options = *options;
    (*client)->url =
        string_format("%.*s%s", length, options->url,
                      text_ends_with(options->url, options->path) ? "" : options->path);
    struct error *error = start(*client);
    if (error)
        client_destroy(TAKE(*client));
    return error;
}

void client_destroy(struct client *client)
{
    if (!client)
        return;
    if (client->handle)
        client->curl.easy_cleanup(client->handle);
    buffer_deinit(&client->answer);
    free(client->url);
    free(client);
}

bool client_exposes_credentials(const struct client *client)
{
    const char *host = host_of(client->url);
    bool is_local = text_starts_with(host, "127.0.0.1") || text_starts_with(host, "[::1]") ||
                    text_starts_with(host, "localhost:") || text_starts_with(host, "localhost/");
    return (is_given(client->options.token) || is_given(client->options.basic)) && !is_local &&
           text_starts_with(client->url, "http://");
}

static struct curl_slist *make_headers(const struct client *client)
{
    static const char *const fixed[] = {"Content-Type: application/json",
                                        "Connect-Protocol-Version: 1", "Expect:"};
    struct curl_slist *headers = NULL;
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        headers = client->curl.slist_append(headers, fixed[i]);
    if (client->options.tenant) {
        AUTO_FREE char *tenant = string_format("X-Scope-OrgID: %s", client->options.tenant);
        headers = client->curl.slist_append(headers, tenant);
    }
    return headers;
}

/* A server or a proxy may quote the request, in any encoding. So when credentials were sent, only
 * Pyroscope's complaints about the profile itself are shown. */
static bool may_show_answer(const char *answer, const char *secret)
{
    if (!secret)
        return true;
    const char *password = strchr(secret, ':');
    return text_starts_with(answer, "{\"code\":\"invalid_argument\"") &&
           !strcasestr(answer, "Bearer") && !strcasestr(answer, "Basic") &&
           !strstr(answer, password ? password + 1 : secret);
}

static struct post_result judge_answer(struct client *client, const char *secret)
{
    long status = 0;
    curl_off_t wait_seconds = 0;
    client->curl.easy_getinfo(client->handle, CURLINFO_RESPONSE_CODE, &status);
    client->curl.easy_getinfo(client->handle, CURLINFO_RETRY_AFTER, &wait_seconds);
    if (status / 100 == 2)
        return (struct post_result){POST_ACCEPTED};
    struct post_result result = {
        .outcome = status == 408 || status == 429 || status / 100 == 5 ? POST_RETRY : POST_REFUSED,
        .retry_after = (uint64_t)MIN(MAX(wait_seconds, 0), INT32_MAX) * NS_PER_SECOND};
    char *answer = buffer_string(&client->answer);
    answer[strcspn(answer, "\r\n")] = '\0';
    const char *detail = may_show_answer(answer, secret) ? answer : "";
    if (status == 401 || status == 403)
        detail = secret ? "the credentials or the tenant were not accepted"
                        : "it wants credentials or a tenant";
    snprintf(result.reason, sizeof(result.reason), "HTTP %ld%s%s", status, *detail ? ": " : "",
             detail);
    return result;
}

struct post_result client_post(struct client *client, const struct buffer *body,
                               const atomic_bool *cancelled)
{
    struct post_result failed = {POST_RETRY};
    AUTO_FREE char *secret = NULL;
    struct error *error = authorise(client, &secret);
    if (error) {
        snprintf(failed.reason, sizeof(failed.reason), "%s", error->message);
        error_destroy(error);
        return failed;
    }
    struct curl_slist *headers = make_headers(client);
    client->answer.size = 0;
    client->curl.easy_setopt(client->handle, CURLOPT_HTTPHEADER, headers);
    client->curl.easy_setopt(client->handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->size);
    client->curl.easy_setopt(client->handle, CURLOPT_POSTFIELDS,
                             body->size ? (const char *)body->bytes : "");
    client->curl.easy_setopt(client->handle, CURLOPT_XFERINFODATA, cancelled);
    CURLcode code = client->curl.easy_perform(client->handle);
    client->curl.slist_free_all(headers);
    if (code == CURLE_OK)
        return judge_answer(client, secret);
    const char *cause = client->failure[0] ? client->failure : client->curl.easy_strerror(code);
    snprintf(failed.reason, sizeof(failed.reason), "%s",
             code == CURLE_ABORTED_BY_CALLBACK ? "the server did not answer in time" : cause);
    return failed;
}
