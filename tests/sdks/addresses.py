"""Where each library sends its calls when Connect is not there."""

CHAT = "api.openai.com/v1/chat/completions"
RESPONSES = "api.openai.com/v1/responses"
MESSAGES = "api.anthropic.com/v1/messages"
GEMINI = "generativelanguage.googleapis.com/v1"
GEMINI_STREAM = f"{GEMINI}/models/MODEL:streamGenerateContent?alt=sse"
AZURE_CHAT = "team.openai.azure.com/openai/deployments/MODEL/chat/completions?api-version=2025-01-01"

AZURE_KEY = {"AZURE_OPENAI_API_KEY": "made-up-azure-key", "OPENAI_API_VERSION": "2025-01-01"}
AZURE = {**AZURE_KEY, "AZURE_OPENAI_ENDPOINT": "https://team.openai.azure.com/"}
